"""`hf://` addresses, against a mock of the hub on this machine."""

import hashlib
import json
import os
import pickle
import re
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import pytest
from click.testing import CliRunner
from specimens import assert_answers, files_of, tar_of

import oarlock
from oarlock.cli import main
from oarlock.frontends import import_model

EXTRAS = {"README.md": b"#", "config.json": b"{}", "inference.yml": b"size: 3", "train/best.pdparams": b"?"}
REPOSITORIES = {
    "zoo/ocr": {
        "main": files_of("pir") | EXTRAS,
        "v1.0": files_of("paddle"),
        "refs/pr/7": files_of("lite 2"),
    },
    "zoo/many": {
        "main": {f"face/{name}": contents for name, contents in files_of("caffe").items()}
        | {"packed/net.tar": tar_of(files_of("lite 1")), "lost/model.nb": None}
    },
}


def commit_of(files):
    return hashlib.sha1(repr(files).encode()).hexdigest()


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        path = urlsplit(self.path).path
        route = re.fullmatch(r"(?:/api/models)?/([^/]+/[^/]+)/(tree|resolve)/([^/]+)/?(.*)", path)
        repository, action, revision, name = map(unquote, route.groups()) if route else [""] * 4
        if self.server.is_silent(action, name):
            return self.server.test_is_over.wait()
        if repository not in REPOSITORIES:
            return self.answer(404, {"X-Error-Code": "RepoNotFound"})
        commits = {commit_of(files): key for key, files in REPOSITORIES[repository].items()}
        if (files := REPOSITORIES[repository].get(revision := commits.get(revision, revision))) is None:
            return self.answer(404, {"X-Error-Code": "RevisionNotFound"})
        if action == "tree":
            tree = [{"type": "file", "path": key, "size": len(data or b""), "oid": "0"} for key, data in files.items()]
            return self.answer(200, {}, json.dumps(tree).encode())
        if files.get(name) is None:
            return self.answer(404, {"X-Error-Code": "EntryNotFound"})
        if self.command == "GET":
            self.server.downloads.append(name)
        commit, tag = commit_of(files), hashlib.sha1(files[name]).hexdigest()
        return self.answer(200, {"X-Repo-Commit": commit, "ETag": f'"{tag}"'}, files[name])

    def do_HEAD(self):
        self.do_GET()

    def answer(self, status, headers, body=b""):
        self.send_response(status)
        for header in (headers | {"Content-Length": str(len(body))}).items():
            self.send_header(*header)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """The client reads its endpoint once."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server, pytest.MonkeyPatch.context() as patch:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        endpoint = f"http://127.0.0.1:{server.server_port}"
        settings = {"HF_ENDPOINT": endpoint, "HF_HOME": str(tmp_path_factory.mktemp("hub")), "no_proxy": "127.0.0.1"}
        unwanted = ["TELEMETRY", "IMPLICIT_TOKEN", *["SYMLINKS"] * (os.name == "nt")]
        settings |= {f"HF_HUB_DISABLE_{name}": "1" for name in unwanted} | {"HF_HUB_ETAG_TIMEOUT": "600"}
        for name, value in settings.items():
            patch.setenv(name, value)
        try:
            server.constants = pytest.importorskip("huggingface_hub.constants")
            assert endpoint == server.constants.ENDPOINT, "the client was imported before it was pointed at the mock"
            yield server
        finally:
            server.shutdown()


@pytest.fixture
def hub(server, tmp_path, monkeypatch):
    monkeypatch.setattr(server.constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(server.constants, "HF_HUB_OFFLINE", False)
    server.downloads, server.is_silent, server.test_is_over = [], lambda *_: False, threading.Event()
    yield server
    server.test_is_over.set()


def load(*sources, **options):
    return oarlock.load(*sources, backend="reference", **options)


@pytest.mark.parametrize(
    ("address", "format"),
    [
        ("zoo/ocr", "pir"),
        ("zoo/ocr/", "pir"),
        ("zoo/ocr@v1.0", "paddle"),
        ("zoo/ocr@refs/pr/7", "lite 2"),
        ("zoo/many/face", "caffe"),
        ("zoo/many@main/face/model.prototxt", "caffe"),
        ("zoo/many/packed/net.tar", "lite 1"),
    ],
)
def test_only_the_model_is_downloaded_and_only_once(hub, address, format):
    for _ in range(2):
        assert_answers(load(f"hf://{address}"), format)
    assert len(hub.downloads) == len(files_of(format))


@pytest.mark.parametrize(("address", "format"), [("zoo/ocr", "pir"), ("zoo/many/packed/net.tar", "lite 1")])
def test_pickling_reads_the_hubs_cache(hub, address, format):
    model = load(f"hf://{address}")
    hub.downloads.clear()
    assert_answers(pickle.loads(pickle.dumps(model)), format)
    assert not hub.downloads


def test_settings_are_fetched_when_asked_for(hub):
    found = import_model("hf://zoo/ocr", None).read_beside("deploy.yaml", "inference.yml")
    assert found == ("hf://zoo/ocr/inference.yml", b"size: 3")


def test_commands_take_an_address(hub, tmp_path):
    for command in (
        ["inspect"],
        ["convert", "--to", "paddle", "--force", "-o", f"{tmp_path}/out"],
        ["opt", "--print_model_ops", "--model_dir"],
    ):
        result = CliRunner().invoke(main, [*command, "hf://zoo/many/face"])
        assert result.exit_code == 0, result.output
        assert "no such file" in CliRunner().invoke(main, [*command, "hf://zoo/many/hand/net.pdmodel"]).stderr


def test_a_cached_model_loads_offline(hub, monkeypatch):
    load("hf://zoo/ocr")
    monkeypatch.setattr(hub.constants, "HF_HUB_OFFLINE", True)
    assert_answers(load("hf://zoo/ocr"), "pir")
    with pytest.raises(oarlock.ModelError, match="hf://zoo/many can't be fetched, and isn't cached"):
        load("hf://zoo/many/face")


def test_a_model_that_has_changed_is_fetched_again(hub, monkeypatch):
    load("hf://zoo/ocr")
    monkeypatch.setitem(REPOSITORIES["zoo/ocr"], "main", files_of("paddle"))
    assert_answers(load("hf://zoo/ocr"), "paddle")


@pytest.mark.parametrize(
    "is_silent",
    [lambda *_: True, lambda action, _: action == "tree", lambda action, _: action == "resolve"],
    ids=["always", "on listings", "on files"],
)
def test_a_cached_model_loads_when_the_hub_is_silent(hub, monkeypatch, is_silent):
    load("hf://zoo/ocr")
    monkeypatch.setattr("oarlock.frontends.hub.TIMEOUT", 0.2)
    hub.is_silent = is_silent
    assert_answers(load("hf://zoo/ocr"), "pir")


def test_a_silent_hub_is_named_if_nothing_is_cached(hub, monkeypatch):
    monkeypatch.setattr("oarlock.frontends.hub.TIMEOUT_WITHOUT_CACHE", 0.1)
    hub.is_silent = lambda *_: True
    with pytest.raises(oarlock.ModelError, match=r"isn't cached: the hub gave no answer in 0\.1 seconds"):
        load("hf://zoo/ocr")


def test_a_file_past_the_limit_is_not_downloaded(hub):
    with pytest.raises(oarlock.ModelError, match=r"hf://zoo/ocr/model\.json.*program_bytes"):
        load("hf://zoo/ocr", limits=oarlock.Limits(program_bytes=10))
    assert not hub.downloads


@pytest.mark.parametrize(
    ("address", "error", "message"),
    [
        ("zoo", oarlock.InputError, "expected hf://owner/name"),
        ("zoo/none", oarlock.ModelError, "hf://zoo/none: no such model"),
        ("zoo/ocr@v2", oarlock.ModelError, "hf://zoo/ocr@v2: the model has no such revision"),
        ("zoo/ocr/rec", oarlock.ModelError, "hf://zoo/ocr/rec: no such file"),
        ("zoo/ocr/train", oarlock.ModelError, "holds no model.*training checkpoint"),
        ("zoo/many", oarlock.ModelError, "holds no model.*face, lost, packed"),
        ("zoo/many/lost", oarlock.ModelError, r"hf://zoo/many/lost/model\.nb can't be downloaded"),
    ],
)
def test_errors_name_the_address(hub, address, error, message):
    with pytest.raises(error, match=message):
        load(f"hf://{address}")


def test_names_the_package_that_is_missing(hub, monkeypatch):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    monkeypatch.delitem(sys.modules, "oarlock.frontends.hub", raising=False)
    with pytest.raises(oarlock.UnsupportedError, match="pip install huggingface_hub"):
        load("hf://zoo/ocr")
