import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from nightrig import storage
from nightrig.runtime import shared_storage

pytestmark = pytest.mark.usefixtures("storage_folder")


def test_tasks_that_start_together_agree_on_a_new_storage():
    with ThreadPoolExecutor(8) as pool:
        places = dict(zip("abcdefgh", pool.map(lambda _: shared_storage.current_location(), range(8)), strict=True))
    assert shared_storage.mismatch(places) == ""


def test_one_path_on_two_disks_is_not_shared(storage_folder):
    first = shared_storage.current_location()
    storage_folder.rename(storage_folder.with_name("the other machine's"))
    complaint = shared_storage.mismatch({"simulate": first, "merge": shared_storage.current_location()})
    assert f"do not share NIGHTRIG_STORAGE: task merge has {storage_folder} on {socket.gethostname()}" in complaint


def test_a_password_in_the_storages_address_is_never_shown(monkeypatch):
    monkeypatch.setenv("NIGHTRIG_STORAGE", "sftp://me:p@ss@files.invalid/nightrig")
    assert storage.shown() == shared_storage.current_location().address == "sftp://files.invalid/nightrig"
