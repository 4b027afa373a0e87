"""Programs written against a release keep working, and its pickles keep opening."""

import json
import pickle
from functools import cache, partialmethod
from unittest import mock

import joblib
import pytest
from distributed import LocalCluster

from tests.release import oddities, surface
from tests.release.freeze import RELEASES, ask
from tests.storage.examples import corrected, plain
from tests.storage.test_released_files import roughly

FIRST = "f0d0bef"  # release 0.1.0
GONE = {"--p", "-n"}  # one has an upgrade step, and no manual showed the other
FOLDERS = sorted(RELEASES.iterdir())
PICKLES = sorted(RELEASES.glob("*/pickles/*.joblib"))
ODDITIES = {
    (folder.name, name): case
    for folder in FOLDERS
    for name, case in pickle.loads((oddities.FOLDER / f"{folder.name}.pickle").read_bytes()).items()
}
each_release = pytest.mark.parametrize("release", FOLDERS, ids=lambda folder: folder.name)


@cache
def frozen(release, name):
    return json.loads((release / f"{name}.json").read_text())


@each_release
def test_command_options(release):
    now = surface.command_options()
    for command, old in frozen(release, "options").items():
        assert {flag for flag, _ in old["flags"].items() - now[command]["flags"].items()} <= GONE
        assert len(now[command]["arguments"]) >= len(old["arguments"]), command
        assert sum(now[command]["arguments"]) <= sum(old["arguments"]), command


@pytest.fixture(scope="module")
def json_keys():
    """`--scheduler local` gets its workers as threads, which start far sooner than processes."""
    in_threads = partialmethod(LocalCluster.__init__, processes=False, protocol="tcp://")
    with mock.patch.object(LocalCluster, "__init__", in_threads):
        return surface.json_keys()


@each_release
def test_json_keys(release, json_keys):
    for line, old in frozen(release, "json_keys").items():
        now = json_keys[line]
        assert old.keys() - now.keys() == set(), line
        # An undefined figure, such as the precision of a class never predicted, is always null.
        changed = {path: {*now[path]} ^ {*old[path]} for path in old}
        assert [path for path, kinds in changed.items() if kinds - {"NoneType"}] == [], line


@pytest.mark.parametrize("path", PICKLES, ids=lambda path: f"{path.parts[-3]}-{path.stem}")
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_a_pickle_opens_whole(path, tmp_path):
    """Also as a memory map, and once it has been pickled again."""
    model = joblib.load(path)
    joblib.dump(joblib.load(path, "r"), tmp_path / "again.joblib")
    again = joblib.load(tmp_path / "again.joblib", "r")
    expected = frozen(release := path.parents[1], "answers")[path.stem]
    expected = roughly(corrected(path.stem, expected) if release.name == FIRST else expected)
    assert ask(again, path.stem) == expected
    assert ask(model, path.stem) == expected


@pytest.mark.parametrize(("release", "name"), ODDITIES)
def test_an_unusual_pickle_opens_whole(release, name):
    pickled, expected = ODDITIES[release, name]
    again = pickle.loads(pickle.dumps(pickle.loads(pickled)))
    assert plain(oddities.ODDITIES[name][1](again)) == roughly(expected)
