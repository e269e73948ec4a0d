"""Numba's cache, tried on a copy of the package."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import nightrig

pytestmark = pytest.mark.slow

# `_copy` is compiled in arrivals.py, and draws through a helper in rng.py.
PROGRAM = """
import numpy as np
from nightrig.simulator.engine import arrivals, rng
copies = np.zeros(4, np.int32)
arrivals._copy(rng.seeded(1), np.ones(1000, int), np.ones(1000, int), 0, 9.0, copies)
print(sum(arrivals._copy.stats.cache_hits.values()), copies.sum())
"""


@pytest.fixture
def install(tmp_path):
    source = Path(nightrig.__file__).parent
    return Path(shutil.copytree(source, tmp_path / "site" / "nightrig", ignore=shutil.ignore_patterns("__pycache__")))


def run(install, cache):
    environment = os.environ | {"NIGHTRIG_CACHE": str(cache)}
    printed = subprocess.check_output([sys.executable, "-B", "-c", PROGRAM], cwd=install.parent, env=environment)
    return tuple(map(int, printed.split()))


def test_code_is_cached_outside_the_install_until_any_source_changes(install, tmp_path):
    hits, drawn = run(install, tmp_path / "cache")
    assert (hits, run(install, tmp_path / "cache")) == (0, (1, drawn))
    helper = install / "simulator" / "engine" / "rng.py"
    helper.write_text(helper.read_text().replace("return value % bound", "return bound - 1"))
    assert run(install, tmp_path / "cache") == (0, 4 * 999)
    assert not list(install.rglob("__pycache__"))


def test_a_cache_that_cannot_be_written_is_done_without(install, tmp_path):
    (tmp_path / "a-file").touch()
    assert run(install, tmp_path / "a-file" / "cache")[0] == 0
    assert not list(install.rglob("__pycache__"))
