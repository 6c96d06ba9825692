"""Downloads, against a server on the loopback address."""

import hashlib
import shutil
import socket
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from mdat import train_fdu
from mdat.errors import UserError
from mdat.office import images
from mdat.paper import download

BODY = b"1 0:1\n" * 1000


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("MDAT_CACHE", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(download, "ADDRESSES", {})
    monkeypatch.setattr("pooch.core.time.sleep", lambda _: None)


@pytest.fixture
def server(monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests += 1
            self.send_response(server.first.pop() if server.first else server.status)
            self.send_header("Content-Length", str(server.length))
            self.end_headers()
            self.wfile.write(server.body)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.status, server.body = 0, 200, BODY
        server.length, server.first = len(BODY), []
        download.ADDRESSES["amazon"] = f"http://127.0.0.1:{server.server_port}/"
        digests = {"amazon/file": hashlib.sha256(BODY).hexdigest()}
        monkeypatch.setattr(download, "checksums", lambda: digests)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def fetch(folder=None):
    return (download.locate("amazon", ["file"], folder) / "file").read_bytes()


def test_a_file_is_downloaded_once_and_again_if_damaged(server, tmp_path):
    assert (fetch(), fetch(), server.requests) == (BODY, BODY, 1)
    (tmp_path / "amazon" / "file").write_bytes(b"damaged")
    assert (fetch(), server.requests) == (BODY, 2)


@pytest.mark.parametrize(
    ("status", "body", "cause"),
    [(200, BODY[:100], "could not"), (200, BODY[::-1], "SHA-256"), (404, BODY, "HTTPError")],
    ids=["cut", "corrupt", "missing"],
)
def test_a_failed_transfer_leaves_nothing_and_the_next_works(server, tmp_path, status, body, cause):
    server.status, server.body = status, body
    with pytest.raises(UserError, match=cause):
        fetch()
    assert list((tmp_path / "amazon").iterdir()) == []
    server.status, server.body = 200, BODY
    assert fetch() == BODY


def test_a_passing_fault_is_tried_again(server):
    server.first = [503, 429, 500]
    assert (fetch(), server.requests) == (BODY, 4)


def test_offline_the_message_gives_the_address_the_flag_and_the_sample(refusal):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = download.ADDRESSES["fdu-mtl"] = f"http://127.0.0.1:{closed.getsockname()[1]}/"
        message = refusal(train_fdu.main)
    assert address in message and "--data" in message and "--sample" in message


def test_a_users_folder_is_only_read(server, tmp_path, capsys):
    folder = tmp_path / "mine"
    (folder / "amazon").mkdir(parents=True)
    with pytest.raises(UserError, match="file is missing"):
        fetch(folder)
    (folder / "amazon" / "file").write_bytes(b"edited")
    assert fetch(folder) == b"edited"
    assert "not the published files" in capsys.readouterr().err
    assert server.requests == 0 and len(list(folder.rglob("*"))) == 2


def test_mdat_data_names_the_folder_and_the_flag_wins(monkeypatch, tmp_path, refusal):
    monkeypatch.setenv("MDAT_DATA", str(tmp_path / "variable"))
    assert str(tmp_path / "variable" / "fdu-mtl") in refusal(train_fdu.main)
    assert str(tmp_path / "flag" / "fdu-mtl") in refusal(
        train_fdu.main, "--data", tmp_path / "flag"
    )


def test_office_is_unpacked_from_an_archive_only_if_its_images_match(
    server, tmp_path_factory, tmp_path, monkeypatch
):
    tree = tmp_path_factory.mktemp("tree")
    office = tree / "repository" / "data" / "Office31"
    for domain in images.OFFICE_DOMAINS.values():
        (office / domain / "images" / "mug").mkdir(parents=True)
        (office / domain / "images" / "mug" / "1.jpg").write_text(domain)
    found = [images.read_folder(office / domain) for domain in images.OFFICE_DOMAINS.values()]
    monkeypatch.setattr(images, "OFFICE_DIGEST", images.digest(found))
    download.ADDRESSES["office31"] = download.ADDRESSES["amazon"]

    def archive():
        with open(shutil.make_archive(tree / "archive", "zip", tree, "repository"), "rb") as file:
            return file.read()

    good = archive()
    found[0].paths[0].write_text("changed")
    changed = archive()
    for server.body, server.length in (good[:99], len(good)), (changed, len(changed)), (b"x", 1):
        with pytest.raises(UserError, match=r"could not download http://127.*--data"):
            images.load_office(None)
        assert not list(tmp_path.iterdir())
    server.body, server.length = good, len(good)
    for _ in range(2):
        assert images.load_office(None)["D"].paths[0].read_text() == "dslr"
    assert server.requests == 7 and [path.name for path in tmp_path.iterdir()] == ["office31"]


def test_an_archive_cannot_write_outside_its_folder(server, tmp_path, tmp_path_factory):
    archive = tmp_path_factory.mktemp("tree") / "archive.zip"
    with zipfile.ZipFile(archive, "w") as file:
        file.writestr("a/data/Office31/../../../../escaped", "")
    server.body, server.length = archive.read_bytes(), archive.stat().st_size
    download.ADDRESSES["office31"] = download.ADDRESSES["amazon"]
    with pytest.raises(UserError, match="wrong contents"):
        images.load_office(None)
    assert not list(tmp_path.iterdir())
