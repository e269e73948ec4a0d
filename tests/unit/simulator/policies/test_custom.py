import re
import textwrap
from pathlib import Path

import pytest

from nightrig import paths
from tests.support.folders import CHECKOUT
from tests.support.simulator.shared import read_table

HEAD = "def score(before, after, pod, typical):\n"
DOCS = CHECKOUT / "docs" / "simulator-policies.md"


@pytest.fixture
def sweep(cli, trace):
    def run(source, policies="mine.py", expect=0):
        Path("mine.py").write_bytes(textwrap.dedent(source).encode())
        Path("sweep.yaml").write_text(
            f"nodes: trace\ntraces: trace\npolicies: [{policies}]\nseeds: 1-3\ntune: 1.3\nshuffle: true\n"
        )
        return cli("sweep", "sweep.yaml", "--out", "out", expect=expect)

    return run


def curves(policy):
    rows = read_table(Path("out/analysis_frag_ratio_discrete.csv"))[1]
    return [row[2:] for (_, label, _), row in rows.items() if label == policy]


@pytest.mark.slow
def test_the_example_in_the_docs_is_the_bundled_one_and_runs(cli):
    assert f"```python\n{(paths.include() / 'sweeps/policies/spare_cpu.py').read_text()}```" in DOCS.read_text()
    printed = cli("sweep", "own-policy", "--seeds", "1-3").out
    assert re.search(r"05-BestFit +\+\d\.\d\d ± \d\.\d\d +(better|not settled)", printed)
    assert "spare_cpu against the others" in Path("out/own-policy/report.html").read_text()


@pytest.mark.slow
def test_a_policy_that_restates_fgd_from_the_views_gives_fgds_curves(sweep):
    source = """\
        import math

        def fragmentation(node, typical):
            total = 0.0
            for shape in typical:
                roomy = node.devices[node.devices >= shape.milli]
                fits = 0 < shape.gpus <= len(roomy) and shape.cpu <= node.cpu_free and shape.models & node.model != 0
                total += shape.frequency * (node.gpu_free - (roomy.sum() if fits else 0))
            assert abs(total - node.fragmentation) < 1e-6
            assert node.idle == (node.devices == 1000).sum() and node.gpus == len(node.devices)
            return total

        def score(before, after, pod, typical):
            assert before.memory_free - after.memory_free == pod.memory and after.cpu_free <= after.cpu
            assert before.gpu_free - after.devices.sum() == pod.gpus * pod.milli and pod.models & after.model
            gain = fragmentation(before, typical) - fragmentation(after, typical)
            return int(1 / (1 + math.exp(-gain / 1000)) * 100)
        """
    sweep(source, "FGD, {name: again, file: mine.py}")
    assert curves("again") == curves("06-FGD") != []


@pytest.mark.slow
def test_tiny_differences_between_large_negative_scores_decide(sweep):
    Path("plain.py").write_text(HEAD + "    return max(free for free in (after.cpu_free, 0))\n")
    sweep(HEAD + "    after.devices[:] = 0\n    return after.cpu_free / 1e3 - 1e12\n", "mine.py, plain.py")
    assert curves("mine") == curves("plain") != []


@pytest.mark.slow
def test_results_are_reused_until_the_file_or_a_constant_changes(sweep, monkeypatch):
    source = f"import os\nSIGN = int(os.environ['SIGN'])\n{HEAD}    return SIGN * after.gpu_free\n"
    monkeypatch.setenv("SIGN", "-1")
    assert "6 computed" in sweep(source, "mine.py, FGD").out
    packed = curves("mine")
    assert "0 computed" in sweep("\ufeff" + source.replace("\n", "\r\n"), "mine.py, FGD").out
    assert "3 computed" in sweep(source.replace("gpu_free", "cpu_free"), "mine.py, FGD").out
    monkeypatch.setenv("SIGN", "1")
    assert "3 computed" in sweep(source, "mine.py, FGD").out
    assert curves("mine") != packed


def assert_refused(sweep, own_storage, source, message):
    error = sweep(source, expect=2).err
    assert re.match(r"error: mine\.py:" + message, error), error
    assert len(error.splitlines()) <= 2
    assert not list(own_storage.rglob("*.json"))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("\ndef score(a, b, c, d)\n    return 1", "2: not valid Python: expected ':'"),
        ("import absent_module", "1: ModuleNotFoundError: No module named 'absent_module'"),
        ("import sys\nsys.exit(1)", "2: SystemExit"),
        ("def rate(a, b, c, d):\n    return 1", "1: there is no function called score; write `def score"),
        ("\n\ndef score(node, pod):\n    return 1", "3: score takes four arguments"),
    ],
)
def test_a_file_without_a_usable_function_is_explained(sweep, own_storage, source, message):
    assert_refused(sweep, own_storage, source, message)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("x = 1\n    return after.gpu_fre", "3: a node has no field gpu_fre; choose from cpu, cpu_free"),
        ("return pod.name", "2: the pod has no field name"),
        ("return typical[0].weight", "2: a typical pod has no field weight"),
        ("return math.exp(1)", "2: math is not defined"),
        ("return helper(after)\n\ndef helper(node):\n    return node.free", "5: a node has no field free"),
        ("return median([1, 2])\n\nfrom statistics import median", "2: median cannot be used in compiled code"),
        ("return WEIGHTS['a']\n\nWEIGHTS = {'a': 1}", "2: WEIGHTS cannot be used in compiled code"),
        ("return 'a' - 1", "2: this cannot be compiled"),
        ("with open('x') as file:\n        return 1", r"\d: this cannot be compiled"),
        ("typical[0].cpu = 0\n    return 1", "2: this cannot be changed"),
        ("typical[0] = typical[1]\n    return 1", "2: this cannot be changed"),
        ("return 1, 2", "1: score must return one number"),
        ("after.idle", "1: score must return one number"),
        ("if pod.gpus:\n        return 'a'\n    return 1", r"\d: every return must give one number"),
        ("return 1 / after.gpu_free", r"2: ZeroDivisionError: division by zero; it happened for a pod with cpu=\d+"),
        ("return after.devices[7]", "2: IndexError: index 7 is out of bounds"),
        ("if pod.gpus:\n        return 1.5", "1: score returned None; .* gpus=0"),
        ("return math.nan\n\nimport math", "1: score returned nan"),
    ],
)
def test_a_mistake_is_explained_with_its_line(sweep, own_storage, body, message):
    assert_refused(sweep, own_storage, f"{HEAD}    {body}\n", message)


@pytest.mark.parametrize(
    ("policies", "message"),
    [
        ("absent.py", "sweep.yaml:3: there is no file 'absent.py'"),
        ("{name: x, file: mine.py, args: -FGD 1}", "sweep.yaml:3: a policy in a file decides alone"),
    ],
)
def test_a_bad_entry_in_the_sweep_file_is_refused(sweep, policies, message):
    assert message in sweep("", policies, expect=2).err
