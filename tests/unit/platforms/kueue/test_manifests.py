import pytest

from nightrig.errors import NotApplicable, SetupError
from nightrig.kube import objects
from nightrig.kube.api.kinds import NotServed
from nightrig.platforms.kueue import manifests
from nightrig.platforms.kueue.spec import GROUP, INTEGRATIONS, QUEUE_LABEL
from nightrig.profiles import tailoring
from nightrig.profiles.model import Settings

PARAMS = {"api_version": "auto", "resources": None}
SITE = Settings(connection="site", labels={QUEUE_LABEL: "site", f"{GROUP}/priority-class": "high"})


def serving(*versions):
    kinds = {f"LocalQueue.{each}.{GROUP}": f"{GROUP}/{each}" for each in versions}
    return (kinds | {f"LocalQueue.{GROUP}": f"{GROUP}/{versions[0]}"}).get


def admin(verb, *kinds):
    return []


def tenant(verb, *kinds):
    return ["a rule"] if f"ClusterQueue.{GROUP}" in kinds else []


def queues(rights=admin, served=None, labels=None, **params):
    return manifests.queues(PARAMS | params, "ours", "abc123", served or serving("v1beta2"), rights, labels or {})


def job_of(kind, rights=admin, served=None):
    return manifests.job_of_kind(kind, PARAMS, "abc123", served or serving("v1beta2"), rights)


@pytest.mark.parametrize(("served", "spoken"), [(["v1beta1", "v1beta2"], "v1beta2"), (["v1beta1"], "v1beta1")])
def test_the_newest_known_version_is_spoken(served, spoken):
    assert {each["apiVersion"] for each in queues(served=serving(*served))} == {"v1", f"{GROUP}/{spoken}"}
    assert manifests.workloads(PARAMS, serving(*served)) == f"Workload.{spoken}.{GROUP}"


def test_a_version_that_is_not_served_is_refused():
    with pytest.raises(SetupError, match="not as v1beta2 or v1beta1"):
        queues(served=serving("v1"))
    with pytest.raises(SetupError, match="Set the param api_version to auto"):
        queues(api_version="v1beta1")


def test_the_queues_are_the_runs_alone():
    made = queues()
    assert all(objects.name(each).endswith("-abc123") for each in made)
    specs = [each["spec"] for each in made if each["kind"] == "ClusterQueue"]
    assert len(specs) == 1 + len(INTEGRATIONS)
    for spec in specs:
        assert spec["namespaceSelector"] == {"matchLabels": {"kubernetes.io/metadata.name": "ours"}}
        assert not {"cohort", "cohortName"} & spec.keys()


def test_the_queue_covers_what_the_param_requests():
    (group,) = queues(resources={"limits": {"example.com/nic": 1}})[-2]["spec"]["resourceGroups"]
    assert group["coveredResources"] == [each["name"] for each in group["flavors"][0]["resources"]]
    assert "example.com/nic" in group["coveredResources"]


def test_a_profile_does_not_move_a_job_or_what_it_wraps_to_the_sites_queue():
    for job in (manifests.gang(PARAMS, "abc123", admin), *map(job_of, INTEGRATIONS)):
        assert tailoring.tailored(SITE, job) == job


def test_in_the_sites_queue_nothing_asks_for_quota():
    jobs = [manifests.fitting_job(PARAMS, "abc123", tenant), *(job_of(kind, tenant) for kind in INTEGRATIONS)]
    assert all(tailoring.tailored(SITE, each)["metadata"]["labels"] == SITE.labels for each in jobs)
    jobs.append(manifests.training_runtime(PARAMS, "abc123", serving("v1beta2"), tenant))
    requests = [pod["containers"][0]["resources"]["requests"] for each in jobs for pod in tailoring.pods_of(each)]
    assert requests == [{"cpu": "0", "memory": "0"}] * 5
    for build in (manifests.gang, manifests.urgent_job):
        with pytest.raises(NotApplicable, match="needs a queue of its own"):
            build(PARAMS, "abc123", tenant)


def test_without_the_rights_it_takes_the_profiles_queue_or_is_refused():
    (created,) = queues(tenant, labels=SITE.labels)
    found = manifests.main_queue(created, PARAMS, "abc123", serving("v1beta1"), SITE.labels)
    assert found == [f"LocalQueue.v1beta1.{GROUP}/site"]
    with pytest.raises(SetupError, match="no profile names one"):
        queues(tenant)


def test_a_kind_that_is_absent_another_operators_or_forbidden_is_not_applicable():
    def unserved(verb, *kinds):
        raise NotServed("")

    with pytest.raises(NotApplicable, match="does not serve TrainJob"):
        job_of("TrainJob", unserved)
    with pytest.raises(NotApplicable, match=r"serves MPIJob as kubeflow\.org/v1,"):
        job_of("MPIJob", served={"MPIJob.kubeflow.org": "kubeflow.org/v1"}.get)
    with pytest.raises(NotApplicable, match=r"grant .*a rule"):
        job_of("AppWrapper", lambda *asked: ["a rule"])
    assert job_of("MPIJob", served={"MPIJob.kubeflow.org": INTEGRATIONS["MPIJob"]}.get)["kind"] == "MPIJob"
