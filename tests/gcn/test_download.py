import pickle
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import gcn
from gcn import InputError, datasets, download


@pytest.fixture
def server(monkeypatch):
    """Answers with (status, body, declared length) from `answer(path)`, and lists the `requests`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests.append(self.path)
            status, body, length = server.answer(self.path)
            self.send_response(status)
            self.send_header("Content-Length", str(length or len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    monkeypatch.setattr(download, "RETRY_DELAYS", (0, 0))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_a_download_is_retried_reports_progress_and_is_cached(server, shared_data, tmp_path):
    def answer(path):
        whole = (shared_data / "mirror" / path[1:]).read_bytes()
        return [(503, b"", 0), (200, whole[:99], len(whole)), (200, whole, 0)][
            server.requests.count(path) - 1
        ]

    server.answer, seen = answer, []
    folder = datasets.fetch("cora", tmp_path, server.url, lambda *report: seen.append(report))
    assert ("ind.cora.allx", 257305, 257305) in seen
    assert (len(server.requests), len(list(folder.iterdir()))) == (24, 8)
    assert datasets.load("cora", tmp_path, server.url).num_nodes == 2708
    assert len(server.requests) == 24


@pytest.mark.parametrize(
    ("name", "answer", "tries", "message"),
    [
        ("cora", (200, b"\x80\x02 cut", 5000), 3, "stopped after 6 of 5,000 bytes"),
        ("cora", (200, b"<!DOCTYPE html><p>Sign in", 0), 3, "a web page"),
        ("photo", (200, b"<html>Rate limit", 0), 3, "a web page"),
        ("photo", (200, b"PK\x03\x04 half an archive", 0), 3, "not a whole archive"),
        ("cora", (200, pickle.dumps("something else"), 0), 3, "SHA-256"),
        ("cora", (500, b"", 0), 3, "500"),
        ("cora", (404, b"", 0), 1, "404"),
    ],
)
def test_a_bad_download_is_never_kept_or_parsed(name, answer, tries, message, server, tmp_path):
    server.answer = lambda _: answer
    with pytest.raises(InputError, match=f"Could not download .*{message}.*GCNFLOW_MIRROR"):
        datasets.load(name, tmp_path, server.url)
    assert (len(server.requests), list((tmp_path / name).iterdir())) == (tries, [])


def test_a_cached_pickle_that_was_changed_is_replaced(shared_data, tmp_path):
    (datasets.fetch("cora", tmp_path, shared_data / "mirror") / "ind.cora.x").write_bytes(pickle.dumps(1))
    assert datasets.load("cora", tmp_path, shared_data / "mirror").num_features == 1433


def test_a_table_comes_over_http_and_its_signature_is_not_stored(server, tmp_path):
    server.answer = lambda _: (200, b"from,to\na,b\n", 0)
    snapshot = gcn.prepare(f"{server.url}/edges.csv?signature=hush", store=tmp_path, name="g")
    assert (snapshot.edges, server.requests) == (1, ["/edges.csv?signature=hush"])
    assert "hush" not in str(snapshot.manifest())
