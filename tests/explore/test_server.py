"""The command, and whom the server answers."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
import threading
from http.client import HTTPConnection
from itertools import product
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from waitress.server import BaseWSGIServer

import vecinos.explore
from vecinos.cli import main
from vecinos.explore.questions import CHOICES, METRICS

SOURCE = Path(vecinos.explore.__file__).parent
STATIC = SOURCE / "static"


@pytest.fixture
def port(address):
    return urlsplit(address).port


@pytest.fixture
def call(port):
    def call(path, headers=(), body=None):
        connection = HTTPConnection("127.0.0.1", port)
        connection.request("POST" if body else "GET", path, body, dict(headers))
        response = connection.getresponse()
        response.body = response.read()
        connection.close()
        return response

    return call


@pytest.fixture
def listened(monkeypatch):
    """The addresses of the servers that were started. Each stops at once, as at Ctrl-C."""
    addresses = []
    monkeypatch.setattr(BaseWSGIServer, "run", lambda it: addresses.append(it.socket.getsockname()))
    return addresses


@pytest.mark.parametrize("path", ["/", "/static/main.js", "/api/start"])
def test_only_its_own_host_names_are_answered(call, port, path):
    statuses = {"127.0.0.1": 200, "localhost": 200, "other.test": 400, "localhost.other.test": 400}
    assert {host: call(path, {"Host": f"{host}:{port}"}).status for host in statuses} == statuses


@pytest.mark.parametrize(
    ("path", "body"), [("/api/start", None), ("/api/columns?name=t", "1,2\n3,4")]
)
def test_only_its_own_page_is_answered(call, port, path, body):
    own = {"Origin": f"http://127.0.0.1:{port}", "Sec-Fetch-Site": "same-origin"}
    assert call(path, own, body).status == 200
    for origin in "http://other.test", "null", f"http://127.0.0.1:{port + 1}":
        assert call(path, {"Origin": origin}, body).status == 403
    for site in "cross-site", "same-site":
        assert (
            call(path, {"Sec-Fetch-Site": site, "Sec-Fetch-Dest": "document"}, body).status == 403
        )


def test_another_site_may_link_to_the_page_but_not_frame_it(call):
    link = call("/", {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"})
    assert link.status == 200
    assert "default-src 'self'" in link.headers["Content-Security-Policy"]
    assert "frame-ancestors 'none'" in link.headers["Content-Security-Policy"]
    assert call("/", {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "iframe"}).status == 403


@pytest.mark.parametrize(
    "path", ["/app.py", "/static/", "/static/../app.py", "/static/..%2fapp.py"]
)
def test_it_serves_no_file_but_the_pages(call, path):
    assert call(path).status == 404


@pytest.mark.parametrize("body", ["{", "[]", '{"job": {}}'])
def test_a_malformed_question_is_refused(call, body):
    assert call("/api/vote", body=body).status == 422


def test_nothing_that_the_page_offers_is_ever_compiled(call, cache):
    points = json.loads(call("/api/start").body)["sets"]["moons"]
    jobs = [
        *product(["vote", "regions", "scores"], ["knn", "minimum_distance"], METRICS),
        *product(["selection"], CHOICES["methods"], ["euclidean", "cosine"]),
        *product(["selection"], ["fcnn", "drop3"], METRICS),
        ("clustering", "kmeans", "euclidean"),
    ]
    for path, method, metric in jobs:
        job = points | {"method": method, "parameters": {"metric": metric}}
        assert call(f"/api/{path}", body=json.dumps({"job": job})).status == 200
    assert not [path for path in cache.rglob("*") if path.is_file()]


def test_it_listens_on_this_computer_alone_and_opens_the_browser(listened, monkeypatch, capsys):
    opened, is_open = [], threading.Event()
    monkeypatch.setattr("webbrowser.open", lambda address: (opened.append(address), is_open.set()))
    vecinos.explore.serve({"a": [1, 2], "b": [3, 5]}, port=0)
    [(host, port)] = listened
    assert is_open.wait(30)
    assert [f"http://127.0.0.1:{port}/"] == opened == capsys.readouterr().out.split()
    assert host == "127.0.0.1"


def test_a_port_in_use_is_refused_if_it_was_asked_for(listened, monkeypatch, capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert main(["explore", "--no-browser", "--port", str(port)]) == 2
        assert (
            capsys.readouterr().err
            == f"error: port {port} is in use; choose another (see --port)\n"
        )
        monkeypatch.setattr("vecinos.explore.server.USUAL_PORT", port)
        main(["explore", "--no-browser"])
    assert listened[0][1] != port
    assert f"http://127.0.0.1:{listened[0][1]}/" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("absent.csv --port 0", "absent.csv"),
        ("words.csv --port 0", "needs two columns of numbers"),
        ("--language fr", "'es'"),
        ("--port 70000", "--port must be"),
    ],
)
def test_bad_input_is_refused_before_serving(listened, tmp_path, monkeypatch, capsys, words, cause):
    monkeypatch.chdir(tmp_path)
    Path("words.csv").write_text("name,class\nAna,a\nLuis,b\n")
    assert (main(["explore", "--no-browser", *words.split()]), listened) == (2, [])
    assert cause in capsys.readouterr().err.splitlines()[-1]


def test_without_the_extra_the_command_names_it(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "waitress", None)
    for module in "vecinos.explore", "vecinos.cli.explore":
        monkeypatch.delitem(sys.modules, module, raising=False)
    assert main(["explore"]) == 2
    assert "install the extra 'explore'" in capsys.readouterr().err


@pytest.mark.skipif(os.name != "posix", reason="Windows has no SIGINT for one process")
def test_ctrl_c_stops_it_quietly():
    # A job in the background would inherit an ignored SIGINT.
    program = """if True:
        import signal, sys, vecinos.cli
        signal.signal(signal.SIGINT, signal.default_int_handler)
        sys.exit(vecinos.cli.main(["explore", "--no-browser", "--port", "0"]))
    """
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", program], **pipes) as server:
        assert "http://127.0.0.1:" in server.stdout.readline()
        server.send_signal(signal.SIGINT)
        assert (server.communicate()[1], server.returncode) == ("", 130)


def test_both_languages_have_every_text():
    english, spanish = (
        json.loads((STATIC / f"languages/{it}.json").read_bytes()) for it in ("en", "es")
    )
    blanks = [{key: {*re.findall(r"{\w+}", it[key])} for key in it} for it in (english, spanish)]
    assert blanks[0] == blanks[1]
    files = [*SOURCE.glob("*.py"), *STATIC.rglob("*.js"), STATIC / "index.html"]
    code = "".join(path.read_text(encoding="utf-8") for path in files)
    needed = {
        *re.findall(r'(?:say\(|data-text=|data-label=)"([^"]+)"', code),
        *(f"problem.{it}" for it in re.findall(r'(?:Unanswerable\(|problem"?: )"(\w+)"', code)),
        *(f"{menu}.{it}" for menu in ("metric", "rule", "tie_break") for it in CHOICES[f"{menu}s"]),
        *(f"{menu}.{it}" for menu in ("method", "stage") for it in CHOICES["methods"]),
        *(f"weights.{it}" for it in CHOICES["weights"]),
    }
    assert needed - english.keys() == set()
