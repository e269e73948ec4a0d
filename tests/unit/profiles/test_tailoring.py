"""How a site's settings meet a manifest's own."""

import copy

import pytest

from nightrig import paths
from nightrig.kube import manifests, objects
from nightrig.platforms.kueue.spec import QUEUE_LABEL
from nightrig.profiles import tailoring
from nightrig.profiles.model import Settings

MIRROR = "mirror.example.com:5000/all"


@pytest.mark.parametrize(
    ("given", "image", "used"),
    [
        ({}, "python:3.12", "python:3.12"),
        ({"registry_mirror": MIRROR}, "python:3.12", f"{MIRROR}/library/python:3.12"),
        ({"registry_mirror": MIRROR}, "team/app", f"{MIRROR}/team/app"),
        ({"registry_mirror": MIRROR}, "one.example.com/a/b:1@sha256:ab", f"{MIRROR}/a/b:1@sha256:ab"),
        ({"registry_mirror": MIRROR}, f"{MIRROR}/a:1", f"{MIRROR}/a:1"),
        ({"registry_mirror": MIRROR}, "${trialParameters.image}", "${trialParameters.image}"),
        ({"registry_mirror": {"one.example.com": MIRROR}}, "one.example.com/a:1", f"{MIRROR}/a:1"),
        ({"registry_mirror": {"one.example.com": MIRROR}}, "two.example.com/a:1", "two.example.com/a:1"),
        ({"registry_mirror": MIRROR, "images": {"python": "own.example.com/py"}}, "python:3", "own.example.com/py:3"),
        ({"images": {"python": "a:1", "library/python:3": "b:2"}}, "python:3", "b:2"),
        ({"images": {"python:3": "b:2"}}, "python:4", "python:4"),
    ],
)
def test_the_name_of_an_image_at_a_site(given, image, used):
    assert tailoring.image_at_site(image, Settings.model_validate(given)) == used


def test_what_a_manifest_sets_itself_stays_and_tailoring_twice_adds_nothing():
    container = {"name": "a", "image": "a", "env": [{"name": "TZ", "value": "own"}]}
    spec = {"serviceAccountName": "own", "nodeSelector": {"pool": "own"}, "containers": [container]}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a", "labels": {"team": "own"}}, "spec": spec}
    site = Settings.model_validate(
        {
            "service_account": "site",
            "node_selector": {"pool": "site", "zone": "site"},
            "labels": {"team": "site"},
            "env": {"TZ": "site", "PRICE": "$(5)"},
            "tolerations": [{"operator": "Exists"}],
            "registry_mirror": MIRROR,
        }
    )
    before, once = copy.deepcopy(pod), tailoring.tailored(site, pod)
    assert once["metadata"] == pod["metadata"]
    assert (once["spec"]["serviceAccountName"], once["spec"]["nodeSelector"]) == (
        "own",
        {"pool": "own", "zone": "site"},
    )
    assert [each["value"] for each in once["spec"]["containers"][0]["env"]] == ["own", "$$(5)"]
    assert tailoring.tailored(site, once) == once
    assert pod == before


def bundled(folder):
    return [each.body for each in manifests.load(paths.include() / "manifests" / folder)]


def queued(value):
    """The kinds of the parts that carry Kueue's labels, at any depth; None stands for a template."""
    parts = value.values() if isinstance(value, dict) else value if isinstance(value, list) else []
    has_label = any("kueue" in key for key in objects.get_in(value, "metadata", "labels") or {})
    return ([value.get("kind")] if has_label else []) + [kind for part in parts for kind in queued(part)]


@pytest.mark.parametrize(
    ("folder", "kinds"),
    [
        ("katib_e2e", {"Job"}),
        ("mcad_mnist", {"AppWrapper", "Job"}),
        ("mpijob_lifecycle", {"MPIJob"}),
        ("parallel_search/job.yaml", {"Job"}),
        ("parallel_search/store.yaml", set()),
    ],
)
def test_kueues_labels_go_on_batch_workloads_alone(folder, kinds):
    site = Settings.model_validate({"labels": {QUEUE_LABEL: "q", "kueue.x-k8s.io/priority-class": "low", "team": "ml"}})
    found = [tailoring.tailored(site, each) for each in bundled(folder)]
    assert set(queued(found)) == kinds
    assert {each["metadata"]["labels"]["team"] for each in found} == {"ml"}


def test_a_cronjobs_jobs_are_queued():
    (job,) = bundled("parallel_search/job.yaml")
    cron = {"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {}, "spec": {"jobTemplate": {"spec": job["spec"]}}}
    found = tailoring.tailored(Settings(labels={QUEUE_LABEL: "q"}), cron)
    assert (queued(found), found["spec"]["jobTemplate"]["metadata"]["labels"]) == ([None], {QUEUE_LABEL: "q"})


@pytest.mark.parametrize(
    ("user", "ids"),
    [(None, {"runAsUser": 1000, "fsGroup": 2000}), ("Auto", {}), ("7", {"runAsUser": 7, "fsGroup": 7})],
)
def test_run_as_user_replaces_a_pods_user_and_keeps_a_containers(user, ids):
    containers = [{"name": "a", "securityContext": {"runAsUser": 5}}]
    context = {"runAsNonRoot": True, "runAsUser": 1000, "fsGroup": 2000}
    pod = {"kind": "Pod", "metadata": {}, "spec": {"securityContext": context, "containers": containers}}
    found = tailoring.tailored(Settings.model_validate({"run_as_user": user}), pod)
    assert found["spec"] == {"securityContext": {"runAsNonRoot": True, **ids}, "containers": containers}


@pytest.mark.parametrize("user", [0, -1, 2**31, True, 1.5, "root", [1]])
def test_a_user_that_is_no_id_is_refused(user):
    with pytest.raises(ValueError, match="Give a user ID"):
        Settings.model_validate({"run_as_user": user})


def test_a_profile_reaches_a_train_jobs_trainer_and_its_initializers():
    (job,) = [each.body for each in manifests.load(paths.include() / "manifests/trainer_e2e/ranks.yaml")]
    job["spec"]["trainer"] |= {"image": "team/app", "env": [{"name": "TZ", "value": "own"}]}
    job["spec"]["initializer"] = {"dataset": {}}
    index = {"url": "https://index.example.com", "ca": "PEM"}
    site = Settings.model_validate({"registry_mirror": MIRROR, "env": {"TZ": "site"}, "package_index": index})
    spec = tailoring.tailored(site, job)["spec"]
    assert spec["trainer"]["image"] == f"{MIRROR}/team/app"
    assert {each["name"]: each["value"] for each in spec["trainer"]["env"]} == {
        "TZ": "own",
        "PIP_INDEX_URL": index["url"],
    }
    assert {name: len(each["env"]) for name, each in spec["initializer"].items()} == {"dataset": 2}


def test_a_manifest_can_stay_outside_the_queue():
    job = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"annotations": {"nightrig.io/outside-queue": "true"}}}
    site = Settings.model_validate({"labels": {QUEUE_LABEL: "nightly", "team": "ml"}})
    assert tailoring.tailored(site, job)["metadata"]["labels"] == {"team": "ml"}
