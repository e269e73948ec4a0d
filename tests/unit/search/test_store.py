"""The default storage's server and its filesystem, on loopback."""

import socket
import threading

import pytest

from nightrig.search.pod import store_client, store_server
from nightrig.search.pod.folder import Folder


@pytest.fixture
def port(tmp_path):
    (tmp_path / "volume").mkdir()
    with store_server.Server(("127.0.0.1", 0), tmp_path / "volume", "right") as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server.server_port
        server.shutdown()


def opened(port, token="right"):
    return Folder(*store_client.open_from_pod(f"http://127.0.0.1:{port}/task", token))


def test_files_are_written_listed_read_and_removed(port):
    folder, large = opened(port), bytes(range(256)) * 10_000
    (folder / "results").write(7, large)
    folder.write("empty", b"")
    assert (folder.names(), (folder / "results").numbers()) == ({"results", "empty"}, {7})
    assert folder.read_many(["results/7", "empty"]) == [large, b""]
    folder.remove()
    assert folder.names() == set()
    with pytest.raises(FileNotFoundError):
        folder.read("empty")


def test_a_claim_is_written_only_once(port):
    opened(port).write("claim", b"first", replace=False)
    with pytest.raises(FileExistsError):
        opened(port).write("claim", b"second", replace=False)
    assert opened(port).read("claim") == b"first"


def test_it_takes_no_wrong_token_and_no_path_outside_its_volume(port, tmp_path):
    with pytest.raises(OSError, match="token is wrong"):
        opened(port, "wrong").write("file", b"")
    with pytest.raises(OSError, match="not a path in the store"):
        opened(port).write("../../outside", b"")
    assert [each.name for each in tmp_path.rglob("*")] == ["volume"]


def test_an_upload_that_is_cut_short_leaves_no_file(port):
    with socket.create_connection(("127.0.0.1", port)) as connection:
        connection.sendall(b"PUT /task/half HTTP/1.1\r\nX-Store-Token: right\r\nContent-Length: 9\r\n\r\nhalf")
        connection.shutdown(socket.SHUT_WR)
        assert b"422" in connection.makefile("rb").readline()
    assert opened(port).names() == set()
