import itertools

import pytest

from nightrig import measurements
from nightrig.errors import CheckFailed, NotApplicable
from nightrig.platforms.gpu import checks, findings, readings
from nightrig.platforms.gpu.checks import NodeResult
from nightrig.platforms.gpu.pairing import Trial, Trials
from nightrig.platforms.gpu.readings import Outcome
from nightrig.platforms.gpu.spec import SPEC
from tests.support.gpu_nodes import ended, report

ALONE = ["N1", "N2", "N3", "N4"]
(PRODUCT,) = report()["products"]


def outcome(found):
    return readings.final_outcome({"status": ended(found)})


def result(name="a", probe=None, without_gpus=None, asked=1):
    return NodeResult(name, "cuda", outcome(probe or report()), outcome(without_gpus or report(gpus=0)), 8, 8, asked)


def judged(node, trials=None):
    return {step.check: step for step in checks.judge(node, SPEC.checks, trials)}


def letters(node):
    return "".join(
        {"not_run": "-", "not_applicable": "n"}.get(each.status, each.status[0]) for each in judged(node).values()
    )


def said(step):
    return "\n".join([step.summary, *step.explanation])


@pytest.mark.parametrize(
    ("probe", "expected", "words"),
    [
        (report(), "pppp", "is exact, at 600,000 GFLOP/s"),
        (report(gpus=8), "pfp-", "asked for 1 GPU sees 8"),
        (report(files=["/dev/nvidia0", "/dev/nvidia1"]), "pfp-", "sees 2"),
        (report(nvml_gpus=4), "pfp-", "sees 4"),
        (report(gpus=0, torch_gpus=0), "pfp-", "the container got no device"),
        (report(torch_gpus=0, runtime=""), "pfp-", "built without CUDA"),
        (report(torch_gpus=0, driver_error="cuInit gives 999"), "pfp-", "has device files, but cuInit gives 999"),
        (report(torch_gpus=0, cuda="11.4"), "pfp-", "up to 11.4, shows a GPU, but the image's PyTorch for CUDA 12.8"),
        (report(products=[], error="CUDA error: no kernel image is available"), "pppe", "not built for this model"),
        (report(torch_gpus=None, error="ModuleNotFoundError: torch"), "pep-", "Give an `image` with PyTorch"),
        (report(products=[], error="RuntimeError: uncorrectable ECC error"), "pppf", "uncorrectable ECC"),
        (report(products=[]), "pppf", "lacks this result"),
        (report(is_complete=False), "pppf", "without a whole report"),
        (report(products=[PRODUCT | {"checksum": "nan"}]), "pppf", "the checksum nan"),
        (report(products=[PRODUCT | {"differing": 1}]), "pppf", "right at first"),
        ({"all": "is well"}, "pfp-", "without a whole report"),
    ],
)
def test_what_a_probe_reports_is_judged(probe, expected, words):
    node = result(probe=probe)
    assert letters(node) == expected
    assert words in "\n".join(map(said, judged(node).values()))


@pytest.mark.parametrize(
    "found", [report(gpus=0, files=["/dev/nvidia3"]), report(gpus=0, nvml_gpus=1), report(gpus=0, cuda_gpus=1)]
)
def test_any_sign_of_a_gpu_in_the_pod_without_one_is_a_leak(found):
    node = result(without_gpus=found)
    assert letters(node) == "ppfp"
    assert "NVIDIA_VISIBLE_DEVICES=all" in said(judged(node)["N3"])


def test_a_pod_that_never_asked_the_driver_does_not_show_isolation():
    assert letters(result(without_gpus={"files": []})) == "ppfp"


def test_the_slowest_of_several_gpus_counts_and_each_must_be_right():
    assert result(probe=report(gpus=2, products=[PRODUCT, PRODUCT | {"gflops": 5}]), asked=2).slowest.gflops == 5
    wrong = result(probe=report(gpus=2, products=[PRODUCT, PRODUCT | {"checksum": "1"}]), asked=2)
    assert "on GPU 1 " in judged(wrong)["N4"].summary


@pytest.mark.parametrize(
    ("status", "expected"),
    [
        ({"phase": "Failed", "reason": "OutOfnvidia.com/gpu"}, "nnnn"),
        ({"conditions": [{"type": "DisruptionTarget", "reason": "PreemptionByScheduler"}]}, "nnnn"),
        ({"phase": "Failed", "reason": "UnexpectedAdmissionError"}, "f---"),
        ({"containerStatuses": [{"name": "probe", "state": {"terminated": {"reason": "StartError"}}}]}, "f---"),
    ],
)
def test_a_pod_that_does_not_run_is_the_nodes_fault_unless_it_gave_way(status, expected):
    assert letters(NodeResult("a", "cuda", readings.final_outcome({"status": status}), asked=1)) == expected


def test_the_checksum_is_that_of_a_plain_product():
    size = range(24)
    left = [[((i * k + 7 * i + 3 * k) % 8191 % 3 - 1) * ((i + k) % 2) for k in size] for i in size]
    right = [[(k * j + 5 * k + 11 * j) % 8179 % 3 - 1 for j in size] for k in size]
    terms = (left[i][k] * right[k][j] * (i + 1) * (j + 1) for i, j, k in itertools.product(size, repeat=3))
    assert checks.product_checksum(24) == sum(terms) != 0
    assert checks.reduction_total(5000) == sum(3 * (each % 1021 + 1) for each in range(5000))


def test_an_all_reduce_needs_the_right_sum_from_both_ranks():
    right, stopped = outcome(report("reduce")), Outcome(ended=9)
    wrong = outcome(report("reduce", reduction={"total": "7", "wrong": 0, "bytes_per_second": 1}))

    def trial(*outcomes):
        return checks.trial_of(("a", "b"), list(outcomes), "cuda")

    assert (trial(right, right).error, trial(right, right).bytes_per_second) == (None, 2.5e9)
    assert str(trial(right, wrong).error) == "The sum on b is wrong."
    assert [bool(trial(*each).error) for each in ([right], [right, stopped])] == [True, True]
    assert trial(stopped, Outcome(NotApplicable("In use."))).absent == "b"


def all_reduces(names, bad="", absent=""):
    trials, count = Trials(list(names)), 0
    while pairs := trials.next_pairs():
        assert len({node for pair in pairs for node in pair}) == 2 * len(pairs)
        for pair in pairs:
            missing = next((each for each in pair if each in absent), "")
            error = NotApplicable("In use.") if missing else CheckFailed("No.") if set(pair) & set(bad) else None
            trials.add(Trial(pair, error, missing, 1e9))
            count += 1
    return {name: judged(result(name), trials)["N5"] for name in names}, count


@pytest.mark.parametrize("names", ["abc", "abcd", "abcde", "abcdefgh"])
def test_only_the_bad_nodes_fail_the_all_reduce(names):
    for bad in (each for count in range(min(3, len(names) - 1)) for each in itertools.combinations(names, count)):
        steps, _ = all_reduces(names, bad)
        assert {name: step.status for name, step in steps.items()} == {
            name: "failed" if name in bad else "passed" for name in names
        }


def test_without_a_healthy_pair_the_result_says_what_is_known():
    assert "no other pair shows which side" in all_reduces("ab", bad="a")[0]["b"].summary
    assert all_reduces("a")[0]["a"].status == "not_applicable"
    steps, _ = all_reduces("abc", absent="a")
    assert [each.status for each in steps.values()] == ["not_applicable", "passed", "passed"]


def test_a_broken_network_costs_one_round():
    names = [f"n{each}" for each in range(41)]
    steps, count = all_reduces(names, bad=names)
    assert ({each.status for each in steps.values()}, count) == ({"failed"}, 21)


def test_a_node_is_slow_only_against_others_of_its_model():
    speeds = {"a": 100, "b": 104, "c": 75, "slow": 50}
    nodes = [result(name, report(gflops=speed)) for name, speed in speeds.items()]
    nodes.append(result("older", report(products=[PRODUCT | {"model": "T4", "gflops": 9}], driver="535.1")))
    nodes.append(result("wrong", report(products=[PRODUCT | {"checksum": "0", "gflops": 1}])))
    with measurements.collect(measured := measurements.Collected()):
        found = findings.of(nodes, Trials([]), ALONE, [])
    assert found.warnings == ["Far slower than the other nodes of the same model: slow (50%)."]
    assert [row[:2] for row in found.exhibits[0].rows[1:3]] == [["slow", "passed, but slow"], ["a", "passed"]]
    assert {each.subject: each.value for each in measured.values()} == speeds | {"older": 9}
    assert found.versions["GPU driver"] == {"570.86": [*speeds, "wrong"], "535.1": ["older"]}
