"""What Airflow, `manifests`, `doctor` and `run` make of profiles, with no cluster."""

import json
import os
import sys

import pytest
import yaml

from nightrig.service.control import free_port
from tests.support import certificates
from tests.support.service import plain

pytestmark = pytest.mark.slow

PROFILES = """\
clusters:
  default: {scenarios: [mcad_mnist]}
  east:
    connection: east
    schedule: CRON_TZ=Asia/Tokyo 5 4 * * *
    params: {mcad_mnist: {epochs: 7}}
    namespace: checks
    registry_mirror: mirror.example.com
    pull_secrets: key
    service_account: jobs
    node_selector: {pool: batch}
    tolerations: [{key: batch, operator: Exists}]
    priority_class: low
    labels: {kueue.x-k8s.io/queue-name: nightly}
    annotations: {team: ml}
    package_index: {url: "https://packages.example.com/simple", proxy: "http://proxy.example.com", ca: ca.pem}
  west: {connection: west, scenarios: [mpijob_lifecycle], namspace: typo}
"""
DESCRIBE = """
import json, nightrig
from nightrig.runtime import scenario_spec
with scenario_spec.collect() as built:
    nightrig.airflow_dags()
print(json.dumps({
    name: {"params": dag.params.dump(), "schedule": dag.schedule, "zone": str(dag.timezone),
           "problem": scenario_spec.of(dag).profile.problem}
    for name, dag in built.items()
}))
"""


@pytest.fixture(scope="module")
def profiles(nightrig_for_module):
    (nightrig_for_module.folder / "ca.pem").write_text(certificates.self_signed("packages.example.com")[0])
    (file := nightrig_for_module.folder / "profiles.yaml").write_text(PROFILES)
    return file


def pod_templates(value):
    """Found by their containers, wherever they are."""
    if isinstance(value, dict) and isinstance(value.get("spec"), dict) and "containers" in value["spec"]:
        yield value
    for each in value.values() if isinstance(value, dict) else value if isinstance(value, list) else []:
        yield from pod_templates(each)


def test_each_cluster_gets_its_dags_and_a_broken_one_takes_down_no_other(profiles):
    printed = plain.run(sys.executable, "-c", DESCRIBE, env={**os.environ, "NIGHTRIG_PROFILES": str(profiles)})
    dags = json.loads(printed.splitlines()[-1])
    east = {f"{name}__east" for name in ("katib_e2e", "mcad_mnist", "mpijob_lifecycle", "parallel_search", "janitor")}
    west = {"mpijob_lifecycle__west", "janitor__west"}
    assert dags.keys() == {"mcad_mnist", "janitor", "simulator_sweep"} | east | west
    assert {name for name, dag in dags.items() if "Did you mean 'namespace'?" in dag["problem"]} == west
    there, here = dags["mcad_mnist__east"], dags["mcad_mnist"]
    assert (there["schedule"], there["zone"], here["schedule"]) == ("5 4 * * *", "Asia/Tokyo", "0 2 * * *")
    assert [there["params"][key] for key in ("kubernetes_conn_id", "namespace", "epochs")] == ["east", "checks", 7]
    assert [here["params"][key] for key in ("kubernetes_conn_id", "namespace", "epochs")] == ["nightrig", None, 5]


def test_manifests_shows_the_settings_in_every_pod_template_and_the_images(nightrig_for_module, profiles):
    result = nightrig_for_module("manifests", "--profiles", profiles, "--profile", "east")
    assert result.code == 0
    documents = list(yaml.safe_load_all(result.output))
    with_pods = {each["kind"] for each in documents if any(pod_templates(each))}
    assert with_pods == {"Experiment", "AppWrapper", "MPIJob", "Job", "Deployment"}
    assert {each["metadata"].get("namespace") for each in documents} == {"checks"}
    queued = {
        each["kind"] for each in documents if each["metadata"]["labels"].get("kueue.x-k8s.io/queue-name") == "nightly"
    }
    assert queued == {"AppWrapper", "MPIJob", "Job"}
    for template in pod_templates(documents):
        pod, metadata = template["spec"], template["metadata"]
        assert (pod["serviceAccountName"], pod["priorityClassName"]) == ("jobs", "low")
        assert (pod["nodeSelector"], pod["imagePullSecrets"]) == ({"pool": "batch"}, [{"name": "key"}])
        assert pod["tolerations"] == [{"key": "batch", "operator": "Exists"}]
        assert metadata["annotations"]["team"] == "ml"
        for container in pod["containers"]:
            assert container["image"].startswith("mirror.example.com/")
            assert f"-> {container['image']}\n" in result.output.partition("# Images to mirror:")[2]
            assert {"PIP_INDEX_URL", "PIP_PROXY", "PIP_CERT"} <= {each["name"] for each in container["env"]}
    (secret,) = [each for each in documents if each["kind"] == "Secret"]
    assert secret["stringData"] == {"token": "<redacted>"}


def test_manifests_lists_the_trainers_image_with_its_mirror(nightrig_for_module, profiles):
    result = nightrig_for_module("manifests", "trainer_e2e", "--images", "--profiles", profiles, "--profile", "east")
    image = "pytorch/pytorch:2.7.1-cuda12.8-cudnn9-runtime"
    assert result.code == 0
    assert f"{image} mirror.example.com/{image}\n" in result.output


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("run --profile west", "profiles.yaml:17: west.namspace: there is no such key. Did you mean 'namespace'?"),
        ("manifests mpijob_lifecycle__west", "Did you mean 'namespace'?"),
        ("run mcad_mnist__eats", "has no cluster 'eats'. Did you mean 'east'?"),
        ("run --profile east", "Add --kubeconfig FILE, or set AIRFLOW_CONN_EAST."),
        ("run --profile profiles.yaml", "Give the file as --profiles profiles.yaml."),
        ("doctor --profiles profiles.yaml --kubeconfig any", "--kubeconfig is one cluster"),
    ],
)
def test_a_command_refuses_what_it_cannot_do(nightrig_for_module, profiles, words, said):
    result = nightrig_for_module(*words.split(), env={"NIGHTRIG_PROFILES": str(profiles)})
    assert (result.code, said in result.output, "Traceback" in result.output) == (2, True, False)


@pytest.mark.soak
def test_doctor_goes_on_past_a_broken_profile_and_a_cluster_that_is_away(nightrig_for_module, profiles, tmp_path):
    config = {
        "clusters": [{"name": "a", "cluster": {"server": f"https://127.0.0.1:{free_port()}"}}],
        "users": [{"name": "a", "user": {"token": "a"}}],
        "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
        "current-context": "a",
    }
    connection = json.dumps({"conn_type": "kubernetes", "extra": {"kube_config": json.dumps(config)}})
    names = ["mpijob_lifecycle__west", "mcad_mnist__east", "simulator_sweep"]
    env = {"NIGHTRIG_PROFILES": str(profiles), "AIRFLOW_CONN_EAST": connection}
    result = nightrig_for_module("doctor", *names, env=env)
    assert result.code == 2
    for said in ("MISSING cluster west", "MISSING mcad_mnist__east", "127.0.0.1", "ready   simulator_sweep"):
        assert said in result.output
