"""The installed command, with nobody to read its output and with an ASCII locale."""

import os
import subprocess

import pytest

pytestmark = pytest.mark.slow

ASCII_LOCALE = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}


@pytest.mark.parametrize(("words", "code"), [(["--help"], 0), (["history"], 0), (["sweep", "absent.yaml"], 2)])
@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_closed_pipe_leaves_the_exit_code_as_it_is(nightrig, words, code, unbuffered):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb") as pipe:
        env = os.environ | {"PYTHONUNBUFFERED": unbuffered}
        assert subprocess.run([nightrig.program, *words], stdout=pipe, stderr=pipe, env=env).returncode == code


@pytest.mark.parametrize("env", [ASCII_LOCALE, {"PYTHONIOENCODING": "ascii"}])
def test_text_that_is_not_ascii_is_read_and_printed(nightrig, env):
    files = {"nodes.csv": "sn,cpu_milli,memory_mib,gpu,model\nn,8000,8000,1,T4\n"}
    files["größe.csv"] = "name,cpu_milli,memory_mib,num_gpu,gpu_milli\np,1000,100,1,500\n"
    files["sweep.yaml"] = "nodes: nodes.csv\ntraces: größe.csv\npolicies: BestFit\nseeds: 1\n"
    for name, text in files.items():
        (nightrig.folder / name).write_text(text, encoding="utf-8")
    result = nightrig("sweep", "sweep.yaml", "--out", "übersicht", env=env)
    assert result.code == 0
    assert "bersicht" in result.output
