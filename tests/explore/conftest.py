import pytest

from benchmarks.explore import running_server
from vecinos.explore.app import create_app
from vecinos.runtime.tiers import compiling


@pytest.fixture(autouse=True)
def _compiled_code():
    """As the server runs."""
    with compiling(always=False):
        yield


@pytest.fixture(scope="session")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("kernels")


@pytest.fixture(scope="session")
def address(cache):
    """Of the real command, which starts with no compiled code."""
    with running_server("--port", "0", NUMBA_CACHE_DIR=str(cache)) as address:
        yield address


@pytest.fixture(scope="session")
def client():
    return create_app(None, "en").test_client()


@pytest.fixture
def post(client):
    """Put a question as the page does. `points` is (X, y)."""

    def post(path, points, method="knn", parameters=None, **question):
        X, y = points
        job = {"X": [[*map(float, place)] for place in X], "y": [*map(str, y)], "method": method}
        return client.post(
            f"/api/{path}", json={"job": job | {"parameters": parameters or {}}, **question}
        )

    return post


@pytest.fixture
def ask(post):
    def ask(*arguments, **question):
        response = post(*arguments, **question)
        assert response.status_code == 200, response.text
        return response.json

    return ask
