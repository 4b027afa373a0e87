"""A forked worker answers, or says why it cannot. Each case needs a process with a known past."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="workers are forked on Linux")

SCRIPT = """
import os, signal
import polars as pl
pets = {{"kg": [3.0, 4.0, 20.0, 24.0], "pet": ["cat", "cat", "dog", "dog"]}}
{parent}
if not os.fork():
    signal.alarm(60)
    import vecinos
    for job in {jobs!r}:
        try:
            eval(job)
            print("answered", flush=True)
        except ValueError as error:
            print("refused" if "get_context('spawn')" in str(error) else error, flush=True)
    os._exit(0)
os.wait()
"""
FIT = "vecinos.TableModel(n_neighbors=1).fit(pl.DataFrame(pets))"


def outcomes(parent, *jobs):
    command = [sys.executable, "-c", SCRIPT.format(parent=parent, jobs=jobs)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert "Traceback" not in done.stderr
    return done.stdout.splitlines()


def test_a_worker_answers_if_its_parent_has_not_used_polars():
    assert outcomes("import vecinos; vecinos.TableModel", FIT) == ["answered"]


def test_a_worker_that_imports_us_only_after_the_fork_does_not_hang():
    assert outcomes("pl.DataFrame(pets).sort('kg')", FIT) == ["refused"]


def test_fitted_models_refuse_in_a_worker_only_what_needs_polars():
    parent = f"""
import vecinos
model = {FIT}
shop = vecinos.TableRecommender().fit(pl.DataFrame({{"user": [*"aab"], "item": [*"xyx"]}}))
"""
    jobs = ["model.predict(pl.DataFrame(pets))", "vecinos.audit(pl.DataFrame(pets))"]
    jobs += ["shop.recommend('b')", "shop._content.estimator.recommend_all()"]
    plain = "vecinos.KNeighborsClassifier(1).fit([[0], [1]], [0, 1]).predict([[2]])"
    assert outcomes(parent, *jobs, plain) == ["refused"] * len(jobs) + ["answered"]
