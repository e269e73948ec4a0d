import subprocess
import sys

import pytest

from nightrig import paths

HEAVY = ("numpy", "numba", "sklearn", "kubernetes", "aiohttp", "nightrig.sandbox")


def modules_after(code):
    script = f"import runpy, sys\n{code}\nprint(*sys.modules)"
    return subprocess.run([sys.executable, "-c", script], check=True, capture_output=True, text=True).stdout.split()


def test_the_package_imports_without_airflow():
    assert "airflow" not in modules_after("from nightrig import CheckFailed, Passed")


@pytest.mark.slow
def test_parsing_the_dags_imports_nothing_heavy():
    files = sorted(paths.dags().glob("*.py"))
    assert files
    assert not set(HEAVY) & set(modules_after("\n".join(f"runpy.run_path({str(each)!r})" for each in files)))
