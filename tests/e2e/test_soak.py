"""Each cluster scenario, twenty times, under random hiccups.

`-k 'katib_e2e-07'` picks one run. With NIGHTRIG_SOAK_LEDGER=FILE the results are kept, and runs that were right and
clean are not made again.
"""

import contextlib
import json
import os
import subprocess
import time
import uuid
from pathlib import Path

import pytest
import yaml

from nightrig import paths
from nightrig.kube import evidence, manifests
from nightrig.kube.api import kubeconfig
from tests.support import clusters
from tests.support.faults import ledger, traces
from tests.support.faults.weather import Weather

pytestmark = pytest.mark.soak

SEEDS = range(1, 21)
SEEDS_OF_FAILING_INPUT = (3, 13)
QUOTA = "ResourceQuota/soak"


@contextlib.contextmanager
def rationed(sandbox, hard):
    """The params for a namespace in which a quota starves the scenario."""
    with clusters.new_namespace(sandbox) as namespace:
        sandbox.kubectl("create", "quota", "soak", "-n", namespace, f"--hard={hard}")
        sandbox.kubectl("wait", "-n", namespace, QUOTA, "--for=jsonpath={.status.used}", "--timeout=120s")
        yield {"namespace": namespace, "timeout": 20}


# Each gives the params of a run, and the checks that must fail with them.


@contextlib.contextmanager
def mpijob_lifecycle(sandbox, folder, seed, failing):
    with rationed(sandbox, "pods=0") if failing else contextlib.nullcontext({}) as conf:
        yield conf, ["M11", "M2"] if failing else []


@contextlib.contextmanager
def katib_e2e(sandbox, folder, seed, failing):
    """One of the three bundled Experiments that train at a time, in turn: their trials are most of the soak's cost."""
    body = manifests.load(paths.include() / "manifests/katib_e2e")[seed % 3].body
    container = body["spec"]["trialTemplate"]["trialSpec"]["spec"]["template"]["spec"]["containers"][0]
    container["command"] += ["--no-such-option"] if failing else []
    (folder / "experiment.yaml").write_text(yaml.safe_dump(body))
    yield {"experiments": "experiment.yaml"}, ["K3"] if failing else []


@contextlib.contextmanager
def mcad_mnist(sandbox, folder, seed, failing):
    yield {"epochs": 1, "accuracy_floor": 0.999 if failing else 0.3}, ["A8"] if failing else []


@contextlib.contextmanager
def parallel_search(sandbox, folder, seed, failing):
    with rationed(sandbox, "pods=1") if failing else contextlib.nullcontext({}) as conf:  # The store takes the one.
        yield {"workers": 2 if seed % 5 == 0 else 1, **conf}, ["S17", "S5", "S8"] if failing else []


SCENARIOS = {each.__name__: each for each in (mpijob_lifecycle, katib_e2e, mcad_mnist, parallel_search)}


@pytest.fixture(scope="module")
def results(request, tmp_path_factory):
    file = Path(os.environ.get("NIGHTRIG_SOAK_LEDGER") or tmp_path_factory.mktemp("soak") / "runs.jsonl")
    yield file
    with request.config.pluginmanager.getplugin("capturemanager").global_and_fixture_disabled():
        print("", *ledger.counts(ledger.read(file)), sep="\n")


def outcome_of(result, record):
    troubled = {check.id for check in record.checks if check.status.is_problem}
    errors = [f"{step.task_id}: {step.summary}" for step in record.problems if step.status != "failed"]
    return {"verdict": record.verdict.value, "code": result.code, "checks": sorted(troubled), "errors": errors}


def operators_restarts(sandbox):
    """On a starved machine an operator loses its lease and ends. A run that is red then may well be right."""
    pods = [
        pod
        for namespace in ("mpi-operator", "kubeflow", "appwrapper-system")
        for pod in clusters.get(sandbox, "pods", "-n", namespace)["items"]
    ]
    return sum(each["restartCount"] for pod in pods for each in evidence.container_statuses(pod))


def commit():
    described = subprocess.run(["git", "describe", "--always", "--dirty"], capture_output=True, text=True)
    return described.stdout.strip() or "unknown"


@pytest.mark.parametrize(
    ("dag_id", "seed"),
    [pytest.param(dag_id, seed, id=f"{dag_id}-{seed:02}") for seed in SEEDS for dag_id in SCENARIOS],
)
def test_hiccups_change_no_verdict_and_nothing_is_left(sandbox, nightrig, results, tmp_path, dag_id, seed):
    earlier = [run for run in ledger.read(results) if (run["dag_id"], run["seed"]) == (dag_id, seed)]
    if any(ledger.is_right(run) and ledger.is_clean(run) for run in earlier):
        pytest.skip(f"{results} has this run")
    upstream, mark, began = kubeconfig.open_cluster(sandbox.kubeconfig).client.endpoint, uuid.uuid4().hex, time.time()
    restarts = operators_restarts(sandbox)
    with (
        SCENARIOS[dag_id](sandbox, tmp_path, seed, seed in SEEDS_OF_FAILING_INPUT) as (conf, red),
        # After a gap, a wait that times out rightly says that it cannot tell, where these runs expect a failure.
        Weather(upstream, f"{dag_id} {seed}", tmp_path, without=["emptied watch cache"] if red else []) as proxy,
        traces.pod_register(sandbox, tmp_path / "pods") as pods_of,
    ):
        flags = ["--conf", json.dumps(conf), "--kubeconfig", proxy.kubeconfig]
        result = nightrig("run", dag_id, *flags, env={"MARK_OF_THIS_RUN": mark})
        record = result.record(dag_id)
        pods = pods_of(record.namespace)
        left = traces.left_by(sandbox, record, [mark, *pods])
    run = {
        "dag_id": dag_id,
        "seed": seed,
        "commit": commit(),
        "seconds": round(time.time() - began),
        "expected": {"verdict": "failed" if red else "passed", "code": int(bool(red)), "checks": red, "errors": []},
        "outcome": outcome_of(result, record),
        "requests": proxy.requests.total(),
        "faults": proxy.injected,
        "pods": len(pods),
        "restarts_of_operators": operators_restarts(sandbox) - restarts,
        "left": {**left, "objects": [each for each in left["objects"] if each != QUOTA]},
    }
    ledger.append(results, run)
    assert run["outcome"] == run["expected"], f"operators restarted {run['restarts_of_operators']} times meanwhile"
    assert run["left"] == {"objects": [], "processes": [], "mounts": []}
    assert proxy.injected
    assert pods or red
