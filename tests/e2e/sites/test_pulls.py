"""Slow and failing pulls by the real kubelet, under the wait engine and under the bundled scenarios."""

import contextlib
import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from nightrig.kube import objects, waits
from nightrig.kube.api import kubeconfig
from nightrig.kube.waits import pulls
from nightrig.kube.waits.spec import EndReason, Wait
from nightrig.platforms.katib.spec import INJECTION_LABEL
from nightrig.sandbox.addons import mpi_operator
from nightrig.sandbox.images import pytorch
from nightrig.sandbox.images.archive import Image
from tests.support import clusters, registry
from tests.support.breaking import faults
from tests.support.faults import lamps

# By scenario: the check that waits for its pods, how their names begin, and their image in our registry.
WORKLOADS = {
    "mcad_mnist": ("A5", "mnist", "pytorch"),
    "mpijob_lifecycle": ("M12", "pi-worker", "mpi"),
    "katib_e2e": ("K3", "random", "pytorch"),
}
TIMEOUT = 1


@pytest.fixture(scope="module")
def cluster(sandbox):
    return kubeconfig.open_cluster(sandbox.kubeconfig)


@pytest.fixture
def serving(sandbox):
    with registry.serving(sandbox, plain=Image(()), pytorch=pytorch.trial_image(), mpi=mpi_operator._pi_image()):
        yield


def start_pod(sandbox, namespace, name, image, first_event, **spec):
    mounts = [{"name": each["name"], "mountPath": "/data"} for each in spec.get("volumes", [])]
    spec |= {
        "restartPolicy": "Never",
        "containers": [{"name": "main", "image": image, "command": ["true"], "volumeMounts": mounts}],
    }
    metadata = {"name": name, "namespace": namespace}
    clusters.create(sandbox, {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
    about = f"--field-selector=involvedObject.name={name},reason={first_event}"
    while not clusters.get(sandbox, "events", "-n", namespace, about)["items"]:
        time.sleep(0.2)
    return clusters.get(sandbox, "pod", name, "-n", namespace)


@pytest.mark.timeout(600)
@pytest.mark.usefixtures("serving")
def test_a_wait_outlasts_its_timeout_only_while_its_own_pod_pulls(sandbox, cluster):
    with clusters.new_namespace(sandbox) as namespace, ThreadPoolExecutor() as pool:
        pulling = start_pod(sandbox, namespace, "pulling", registry.image_name("plain", "slow-3600"), "Pulling")
        volumes = [{"name": "absent", "secret": {"secretName": "absent"}}]
        stuck = start_pod(sandbox, namespace, "stuck", "busybox", "FailedMount", volumes=volumes)
        lamp = lamps.new_lamp(cluster, namespace)

        def planned(pod, seconds):
            allowance = pulls.Allowance(pods=pulls.Pods.of(pod, objects.name(pod)), seconds=seconds)
            began = time.time()
            wait = lamps.planned(lamp, seconds=TIMEOUT, began=began, since=objects.version(lamp))
            return wait.model_copy(update={"pull_allowance": allowance}).model_dump_json()

        def ending(stored):
            return waits.block_on([Wait.model_validate_json(stored)], cluster.client.connect)[0].ending

        patient, unrelated, capped = planned(pulling, 3600), planned(stuck, 3600), planned(pulling, 2)
        first_try = pool.submit(ending, patient)
        assert list(pool.map(ending, [unrelated, capped])) == [EndReason.TIMED_OUT] * 2
        time.sleep(2)  # The server stamps a write with its second.
        lamps.switch(cluster, lamp, "on")
        assert first_try.result() is EndReason.MET
        # A restart neither loses the time spent pulling nor gains any.
        assert list(pool.map(ending, [patient, unrelated, capped])) == [EndReason.MET, *[EndReason.TIMED_OUT] * 2]


def run_with_image(sandbox, nightrig, dag_id, image, **conf):
    """Run a scenario while admission gives its workload's pods another image."""
    _, prefix, _ = WORKLOADS[dag_id]
    is_workload = "!('katib.kubeflow.org/suggestion' in object.metadata.labels)"
    other_image = faults.put("/spec/containers/0/image", image)
    with contextlib.ExitStack() as stack:
        namespace = stack.enter_context(clusters.new_namespace(sandbox))
        if dag_id == "katib_e2e":
            sandbox.kubectl("label", "namespace", namespace, f"{INJECTION_LABEL}=enabled")
        fault = faults.alters("pods", prefix, other_image, on=["CREATE"], when=is_workload)
        stack.enter_context(fault(sandbox, namespace))
        conf = json.dumps({"namespace": namespace, **conf})
        return nightrig("run", dag_id, "--kubeconfig", sandbox.kubeconfig, "--conf", conf)


@pytest.mark.usefixtures("serving")
@pytest.mark.soak
@pytest.mark.parametrize("dag_id", WORKLOADS)
def test_a_failed_pull_ends_the_wait_before_its_timeout(sandbox, nightrig, dag_id):
    image = registry.image_name("absent", "quick")
    result = run_with_image(sandbox, nightrig, dag_id, image)
    (step,) = result.record(dag_id).problems
    assert (result.code, step.check) == (1, WORKLOADS[dag_id][0])
    assert "cannot pull its image" in step.summary
    assert f"cannot pull the image {image}" in step.causes[0]


@pytest.mark.soak
@pytest.mark.usefixtures("serving")
def test_a_pull_that_fails_once_is_no_failure(sandbox, nightrig):
    result = run_with_image(sandbox, nightrig, "mcad_mnist", registry.image_name("pytorch", "flaky"))
    assert result.code == 0
    assert "503 Service Unavailable" in result.file("mcad_mnist", "record.json")


@pytest.mark.soak
@pytest.mark.usefixtures("serving")
def test_the_timeout_param_limits_a_pull_and_the_failure_names_it(sandbox, nightrig):
    image = registry.image_name("pytorch", "slow-70")
    (step,) = run_with_image(sandbox, nightrig, "mcad_mnist", image, timeout=45).record("mcad_mnist").problems
    assert step.check == "A5"
    assert f"is still pulling the image {image}" in step.causes[0]


@pytest.mark.soak
@pytest.mark.usefixtures("serving")
def test_every_scenario_outlasts_a_pull_of_eleven_minutes(sandbox, nightrig):
    """That is longer than the wrapper's default warm-up, and than the timeouts of A5 and M12."""
    name = registry.image_name("{}", "slow-660")  # With one ID, all pulls end together.

    def run(dag_id):
        return run_with_image(sandbox, nightrig, dag_id, name.format(WORKLOADS[dag_id][2]))

    with ThreadPoolExecutor() as pool:
        assert [each.code for each in pool.map(run, WORKLOADS)] == [0, 0, 0]
