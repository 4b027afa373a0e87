"""Rows on the edge of every bound. `on_x86` runs this for each other instruction set.

A whole scan takes seconds to compile for each tile, and differs between them only in the tile. So
every tile is checked by itself, and one inside a scan.
"""

import numpy as np
import pytest

from tests.search import hard_data
from tests.search.test_exactness import assert_finds_within, every_index, radii_on_the_edge
from vecinos.metrics.dense import Norm
from vecinos.runtime.jit import kernel
from vecinos.search.bounds.candidates import TileQueries, new_listing, screen_panels
from vecinos.search.bounds.planner import candidate_plans
from vecinos.search.bounds.screen import threshold_of
from vecinos.search.bounds.tile import GROUP, TILE_PAIRS, TILES


@kernel
def list_passing(packed, n_rows, encoded, radii, thresholds, everyone, listing):
    for query in everyone:
        thresholds[query] = threshold_of(encoded, query, radii[query], packed.error)
    queries, found = TileQueries(encoded.words, encoded.bias, thresholds), 0
    for at in range(0, len(everyone), GROUP):
        members = everyone[at : at + GROUP]
        found = screen_panels(
            packed.panels, queries, members, 0, n_rows, listing, found, None, None
        )[1]
    return found


@pytest.mark.parametrize("kind", hard_data.KINDS)
def test_every_tile_passes_the_rows_within_a_radius(kind):
    for metric, rows, queries, truth, radii in radii_on_the_edge(kind):
        everyone, pairs = np.arange(len(queries)), np.empty((truth.size + TILE_PAIRS, 2), np.int64)
        for _, plan in candidate_plans(metric, rows[:300], 10_000, 5):
            screen, lane = plan.quick, plan.quick.tile.lane
            packed = screen.pack(rows, np.arange(len(rows)), 1)
            encoded, thresholds = (
                screen.encode_queries(queries, everyone),
                np.empty(len(radii), lane),
            )
            listing = new_listing(pairs, lane, rows)
            count = list_passing(packed, len(rows), encoded, radii, thresholds, everyone, listing)
            passed = np.zeros(truth.shape, bool)
            passed[tuple(pairs[:count].T)] = True
            assert passed.sum() == count
            assert passed[truth <= radii[:, None]].all()
            assert kind != "gaussian" or passed.mean() < 0.5


@pytest.mark.parametrize("kind", hard_data.KINDS)
def test_indexes_find_the_rows_within_a_radius(kind):
    for metric, rows, queries, truth, radii in radii_on_the_edge(kind):
        for index in every_index(metric, rows, tiles=TILES[Norm.EUCLIDEAN][:1]):
            assert_finds_within(index, queries, truth, radii, threads=2)
