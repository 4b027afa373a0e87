import pytest
from distributed import Client, LocalCluster


@pytest.fixture(scope="module")
def worker_processes():
    """Workers in this process have nothing to import, and still get all that they need by TCP."""
    return False


@pytest.fixture(scope="module")
def cluster_client(worker_processes):
    settings = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    settings["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}  # any free port
    settings |= {"processes": worker_processes, "protocol": "tcp://", "memory_limit": None}
    with (
        LocalCluster(n_workers=2, **settings) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def client(cluster_client):
    """Two workers on loopback, active for one test."""
    cluster_client.wait_for_workers(2, timeout=120)
    with cluster_client.as_current():
        yield cluster_client
