"""The private parts of Numba that `jit` uses, and its cache, which is tried on a copy of the package."""

import contextlib
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest

import nightrig
from nightrig.simulator.engine import jit
from nightrig.simulator.policies.custom_file import PodView

pytestmark = pytest.mark.slow

# `_copy` is compiled in arrivals.py, and draws through a helper in rng.py.
PROGRAM = """
import numpy as np
from nightrig.simulator.engine import arrivals, rng
copies = np.zeros(4, np.int32)
arrivals._copy(rng.seeded(1), np.ones(1000, int), np.ones(1000, int), 0, 9.0, copies)
print(sum(arrivals._copy.stats.cache_hits.values()), copies.sum())
"""


@contextlib.contextmanager
def relying_on(part):
    try:
        yield
    except Exception as error:
        pytest.fail(f"Numba {numba.__version__} has changed {part}; adapt simulator/engine/jit.py. {error!r:.500}")


def test_no_other_module_uses_numbas_private_parts():
    private = re.compile(r"llvmlite|numba\.(core|extending|config|types)\b|\b(py_func|nopython_signatures|_nrt)\b")
    sources = Path(nightrig.__file__).parent.rglob("*.py")
    assert [source for source in sources if private.search(source.read_text())] == [Path(jit.__file__)]


def test_reference_counts_can_be_turned_off():
    with relying_on("the options _nrt and forceinline"):
        first = jit.inlined(lambda values: values[0])
        assert numba.njit(**jit._OPTIONS)(lambda values: first(values))(np.ones(1)) == 1
        with pytest.raises(Exception, match="NRT"):
            numba.njit(**jit._OPTIONS)(lambda: np.zeros(1))()


def test_compiled_code_calls_linked_functions():
    with relying_on("compile_extra, infer_global or JITCodeLibrary"):
        double = jit.linked(lambda value: 2 * value)
        both = jit.outermost(lambda values: double(values[0]) + double(3))
        assert numba.njit(**jit._OPTIONS)(lambda values: both(values))(np.array([2**30], np.int32)) == 2**31 + 6
        for name in ("_optimize_functions", "_optimize_final_module", "_finalize_final_module"):
            assert hasattr(jit._Unoptimized.__base__, name)


def test_compiled_code_calls_a_function_by_its_address():
    with relying_on("how an intrinsic generates a call"):
        signature = jit.signature_of(0, 0, 0, 0)
        callback, call = numba.cfunc(signature)(lambda a, b, c: a * b + c), jit.caller(signature)
        assert numba.njit(lambda address: call(address, 2, 3, 4))(callback.address) == 10


def test_compiled_code_allocates_on_the_stack():
    def total():
        values = numba.carray(allocate(), 3)
        values[:] = 7
        return values.sum()

    with relying_on("cgutils.alloca_once"):
        allocate = jit.stack_allocator(3)
        assert numba.njit(total)() == 21


def test_a_compiled_function_shows_its_source_function_and_its_return_type():
    def maybe(value):
        return value if value else None

    with relying_on("py_func or nopython_signatures"):
        assert jit.python_function(numba.njit(maybe)) is maybe
        assert jit.returns_number(numba.njit(maybe), 1.5)
        assert not jit.returns_number(numba.njit(maybe), "text")


def assign(pod):
    pod[0] = 1


def text_or_number(pod):
    if pod.gpus:
        return "text"
    return 1


@pytest.mark.parametrize(
    ("function", "mistake", "details"),
    [
        (lambda pod: pod.colour, "unknown field", {"name": "colour", "type": "PodView"}),
        (lambda pod: absent, "undefined name", {"name": "absent"}),  # noqa: F821
        (lambda pod: relying_on, "unsupported name", {"name": "relying_on"}),
        (assign, "assignment", {}),
        (text_or_number, "mixed returns", {}),
    ],
)
def test_the_text_of_a_compile_error_is_understood(function, mistake, details):
    with pytest.raises(numba.NumbaError) as raised:
        numba.njit(function)(PodView(0, 0.0, 0, 0, 0))
    with relying_on("the text of its errors"):
        assert jit.parse_error(raised.value, Path(__file__).name)[::2] == (mistake, details)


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
    assert list((tmp_path / "cache").rglob("*.nbi")), "Numba ignores config.CACHE_DIR; adapt simulator/engine/jit.py."
    assert (hits, run(install, tmp_path / "cache")) == (0, (1, drawn))
    helper = install / "simulator" / "engine" / "rng.py"
    helper.write_text(helper.read_text().replace("return value % bound", "return bound - 1"))
    assert run(install, tmp_path / "cache") == (0, 4 * 999)
    assert not list(install.rglob("__pycache__"))


def test_a_cache_that_cannot_be_written_is_skipped(install, tmp_path):
    (tmp_path / "a-file").touch()
    assert run(install, tmp_path / "a-file" / "cache")[0] == 0
    assert not list(install.rglob("__pycache__"))
