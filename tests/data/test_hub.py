"""Hub datasets, against a loopback stand-in for the hub."""

import hashlib
import json
import os
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlparse

import pytest

from whichfacts.core.errors import InputError
from whichfacts.data import hub
from whichfacts.data.load import DEFAULT_DATA, DEMO, DataSpec, load_corpus

COMMIT = "c0ffee" + "0" * 34
FILES = {"README.md": b"A stand-in.\n", "train.csv": DEMO.read_bytes()}


class Hub(BaseHTTPRequestHandler):
    """Serves `DEFAULT_DATA`, and knows no other dataset."""

    def do_GET(self):
        path = urlparse(self.path).path
        name = path.rpartition("/")[2]
        listing = [{"type": "file", "path": n, "size": len(c), "oid": n} for n, c in FILES.items()]
        if DEFAULT_DATA not in path:
            self.reply(b"{}", "RepoNotFound")
        elif name == "nowhere":
            self.reply(b"{}", "RevisionNotFound")
        elif "/resolve/" in path:
            self.reply(FILES.get(name, b""), None if name in FILES else "EntryNotFound")
        elif "/paths-info/" in path:
            asked = self.rfile.read(int(self.headers["Content-Length"])).decode()
            self.reply(json.dumps([entry for entry in listing if entry["path"] in asked]).encode())
        elif "/tree/" in path:
            self.reply(json.dumps(listing).encode(), None if name == COMMIT else "EntryNotFound")
        else:
            self.reply(json.dumps({"id": DEFAULT_DATA, "sha": COMMIT}).encode())

    do_HEAD = do_POST = do_GET

    def reply(self, body, error=None):
        body = b"{}" if error else body
        self.send_response(404 if error else 200)
        headers = {"X-Error-Code": error, "X-Repo-Commit": COMMIT, "Content-Length": len(body)}
        for name, value in (headers | {"ETag": hashlib.sha1(body).hexdigest()}).items():
            if value is not None:
                self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, *args):
        pass


@pytest.fixture
def point_at(monkeypatch):
    def point(port):
        url = f"http://127.0.0.1:{port}"
        monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", url)
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
        return url

    return point


@pytest.fixture
def endpoint(point_at):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield point_at(server.server_port)
        server.shutdown()


def test_the_default_data_comes_from_the_hub_with_its_commit(endpoint, tmp_path):
    # `datasets` fixes its endpoint and cache when it is imported, hence a process of its own.
    code = "from whichfacts.data.load import *; c = load_corpus(DataSpec())"
    code += "; print(c.origin, c.content_hash)"
    env = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
    env |= {"HF_ENDPOINT": endpoint, "HF_HOME": str(tmp_path), "HF_UPDATE_DOWNLOAD_COUNTS": "0"}
    printed = subprocess.check_output([sys.executable, "-c", code], env=env, text=True)
    origin = {"source": DEFAULT_DATA, "revision": COMMIT, "split": "train"}
    assert printed == f"{origin} {load_corpus(DataSpec('demo')).content_hash}\n"


def test_an_unknown_dataset_or_revision_is_named(endpoint):
    with pytest.raises(InputError, match="does not show such a dataset"):
        load_corpus(DataSpec("someone/something"))
    with pytest.raises(InputError, match="no revision 'nowhere'"):
        load_corpus(DataSpec(revision="nowhere"))


@pytest.mark.parametrize("listening", [False, True], ids=["refuses", "never answers"])
def test_an_unreachable_hub_points_to_demo_and_local_files(point_at, monkeypatch, listening):
    monkeypatch.setattr(hub, "REACH_SECONDS", 0.2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        if listening:
            silent.listen()
        point_at(silent.getsockname()[1])
        with pytest.raises(InputError, match=r"Cannot reach .* data=demo or a local file"):
            load_corpus(DataSpec())


def test_a_dataset_folder_has_splits(write, tmp_path, monkeypatch):
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "datasets")
    for split in ("train", "test"):
        write(f"repo/data/{split}.csv", f"id,question,component\n{split},Why?,anode\n")
    folder = str(tmp_path / "repo")
    corpus = load_corpus(DataSpec(folder))
    assert (corpus.problems[0].id, corpus.origin["split"]) == ("test", "test")
    assert load_corpus(DataSpec(folder, split="train")).problems[0].id == "train"
    with pytest.raises(InputError, match="Unknown split 'dev'"):
        load_corpus(DataSpec(folder, split="dev"))


def test_a_dataset_folder_may_not_point_to_the_network(write, tmp_path, endpoint):
    write(
        "repo/README.md", f"---\nconfigs:\n- config_name: a\n  data_files: {endpoint}/x.csv\n---\n"
    )
    with pytest.raises(InputError, match="remote data files"):
        load_corpus(DataSpec(str(tmp_path / "repo")))


def test_a_dataset_with_several_configurations_takes_a_subset(write, tmp_path, monkeypatch):
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "datasets")
    configs = "".join(f"- config_name: {n}\n  data_files: {n}.csv\n" for n in ("north", "south"))
    write("repo/README.md", f"---\nconfigs:\n{configs}---\n")
    for name in ("north", "south"):
        write(f"repo/{name}.csv", f"id,question,context\n{name},Why?,It is so.\n")
    folder = str(tmp_path / "repo")
    corpus = load_corpus(DataSpec(folder, subset="south"))
    assert (corpus.problems[0].id, corpus.origin["subset"]) == ("south", "south")
    for subset in (None, "east"):
        with pytest.raises(InputError, match=r"'north', 'south'.* --subset"):
            load_corpus(DataSpec(folder, subset=subset))


@pytest.mark.parametrize(("name", "save"), [("saved", "save_to_disk"), ("q.parquet", "to_parquet")])
def test_class_labels_are_read_as_their_names(tmp_path, name, save):
    from datasets import ClassLabel, Dataset

    rows = {"question": ["Is it?", "Or?", "So?"], "context": ["It is."] * 3, "answer": [1, 0, -1]}
    dataset = Dataset.from_dict(rows).cast_column("answer", ClassLabel(names=["no", "yes"]))
    getattr(dataset, save)(str(tmp_path / name))
    corpus = load_corpus(DataSpec(str(tmp_path / name)))
    assert [problem.answers for problem in corpus.problems] == [("yes",), ("no",), ()]
