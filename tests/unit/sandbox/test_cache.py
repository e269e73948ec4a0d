"""The cache and the steps that fill it, under interruption and concurrent use."""

import asyncio
import os
import time

import pytest

from nightrig import disk
from nightrig.errors import SetupError
from nightrig.sandbox import tasks
from nightrig.sandbox.packages import cache


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("NIGHTRIG_CACHE", str(tmp_path / "cache"))


def test_an_interrupted_build_is_never_taken_for_a_finished_one():
    entry = cache.entry("things/one", "recipe")

    async def interrupted(draft):
        (draft / "half").touch()
        raise KeyboardInterrupt

    async def whole(draft):
        (draft / "whole").touch()

    with pytest.raises(KeyboardInterrupt):
        asyncio.run(cache.ensure(entry, interrupted))
    assert not entry.exists()
    asyncio.run(cache.ensure(entry, whole))
    assert [file.name for file in entry.iterdir()] == ["whole"]


def test_what_a_killed_builders_programs_still_write_stays_out_of_the_next_build():
    entry, abandoned = cache.entry("things/one", "recipe"), []

    async def killed(draft):
        abandoned.append(draft)
        raise SetupError("killed")

    async def beside_an_orphan(draft):
        (abandoned[0] / "late").mkdir(parents=True)

    with pytest.raises(SetupError):
        asyncio.run(cache.ensure(entry, killed))
    asyncio.run(cache.ensure(entry, beside_an_orphan))
    assert not list(entry.iterdir())


def test_concurrent_users_build_once():
    entry, builds = cache.entry("things/one", "recipe"), []

    async def build(draft):
        builds.append(draft)
        await asyncio.sleep(0.01)

    assert asyncio.run(tasks.gather(*(cache.ensure(entry, build) for _ in range(3)))) == [entry] * 3
    assert len(builds) == 1


def test_another_recipe_is_another_entry():
    assert cache.entry("things/one", ["go=1.25"]) != cache.entry("things/one", ["go=1.26"])


@pytest.mark.parametrize("turns", [0, 20], ids=["as the program starts", "while it runs"])
def test_a_failed_step_ends_the_programs_of_the_others_and_their_children(tmp_path, turns):
    started, survived = tmp_path / "started", tmp_path / "survived"

    async def fail_once_it_runs():
        while not started.exists():
            await asyncio.sleep(0)
            time.sleep(0.05)  # noqa: ASYNC251  (The program gets ahead of the event loop, as on a busy machine.)
        for _ in range(turns):
            await asyncio.sleep(0)
        raise SetupError("the cause")

    # The grandchild holds the program's output open, so the step cannot return while it lives.
    program = tasks.run("sh", "-c", '(touch "$0"; sleep 10; touch "$1") & wait', started, survived)
    with pytest.raises(SetupError, match="the cause"):
        asyncio.run(tasks.gather(program, fail_once_it_runs()))
    assert not survived.exists()


def test_a_failed_program_is_reported_with_its_output():
    with pytest.raises(SetupError, match="no space left"):
        asyncio.run(tasks.run("sh", "-c", "echo no space left >&2; exit 3"))


def test_pods_can_read_what_is_built_under_a_strict_umask():
    entry = cache.entry("things/one", "recipe")
    before = os.umask(0o077)
    try:
        asyncio.run(cache.ensure(entry, lambda draft: tasks.run("touch", draft / "file")))
    finally:
        os.umask(before)
    assert all(path.stat().st_mode & 0o004 for path in (cache.root(), entry.parent, entry, entry / "file"))


def test_a_wait_for_another_process_is_announced(capsys, monkeypatch):
    monkeypatch.setattr(disk, "_SILENT_POLLS", 1)
    entry = cache.entry("things/one", "recipe")

    async def release_once_announced(theirs):
        async def announced():
            return "waiting for another nightrig process" in capsys.readouterr().err

        await tasks.wait_until(announced, "the announcement")
        theirs.close()

    with disk.open_lock(cache.root() / "locks" / entry.name) as theirs:
        assert disk.try_lock(theirs)
        asyncio.run(tasks.gather(cache.ensure(entry, lambda _: asyncio.sleep(0)), release_once_announced(theirs)))
    assert entry.is_dir()


def test_a_wait_for_this_process_is_not_announced(capsys, monkeypatch):
    monkeypatch.setattr(disk, "_SILENT_POLLS", 1)
    entry = cache.entry("things/one", "recipe")
    asyncio.run(tasks.gather(*(cache.ensure(entry, lambda _: asyncio.sleep(0.2)) for _ in range(2))))
    assert not capsys.readouterr().err
