"""The jobs that must run to success: the bundled one on MNIST, and the user's TrainJobs and JobSets."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from nightrig.errors import SetupError
from nightrig.kube import objects
from nightrig.kube.manifests import Manifest
from nightrig.kube.objects import Object
from nightrig.platforms import job_files
from nightrig.platforms.trainer import manifests, runtimes
from nightrig.platforms.trainer.manifests import MNIST, HasField, Params
from nightrig.platforms.trainer.spec import CLUSTER_RUNTIME, GROUP, JOB_SET, RUNTIME, TRAIN_JOB

_KINDS = {"TrainJob": TRAIN_JOB, "JobSet": JOB_SET}
_MANAGERS = {"TrainJob": f"{GROUP}/trainjob-controller", "JobSet": "jobset.sigs.k8s.io/jobset-controller"}


def as_written(params: Params) -> list[dict[str, Any]]:
    """Read the files of the jobs, which needs no cluster."""
    jobs, others = _read(params)
    ours = [*manifests.mnist_runtime(params), manifests.with_params(MNIST, params)]
    taken = set(map(objects.title, [*ours, manifests.bundled("runtime"), manifests.bundled("finish")]))
    for each in others:
        if (title := objects.title(each.body)) in taken:
            raise SetupError(f"{each.place}: {title} has the name of one of the scenario's own objects. Rename it.")
    return [{"manifest": ours}, *({"manifest": each.body, "place": each.place} for each in (*others, *jobs))]


def companions(
    params: Params,
    get: Callable[..., Any],
    missing_rules: Callable[..., list[str]],
    apply_profile: Callable[[Object], Object],
    has_field: HasField,
) -> list[Object]:
    """Return the jobs' runtimes, and the other objects of their files."""
    _, others = _at_site(params, runtimes.Site(get, missing_rules, apply_profile, has_field))
    # Runtimes first: Trainer's webhook reads them from a cache, which needs a moment.
    return sorted([*manifests.mnist_runtime(params), *others], key=lambda each: each["kind"] != RUNTIME)


def to_submit(
    params: Params,
    get: Callable[..., Any],
    missing_rules: Callable[..., list[str]],
    apply_profile: Callable[[Object], Object],
    has_field: HasField,
    profile_labels: Mapping[str, str],
) -> list[dict[str, Any]]:
    """Return each job's name, and its manifest for this cluster."""
    jobs, _ = _at_site(params, runtimes.Site(get, missing_rules, apply_profile, has_field))
    ours = manifests.train_job(MNIST, params, profile_labels, has_field)
    return [{"name": objects.name(each), "manifest": each} for each in (ours, *jobs)]


def _at_site(params: Params, site: runtimes.Site) -> tuple[list[Object], list[Object]]:
    jobs, others = _read(params)
    return site.adapt(_bodies(jobs), _bodies(others))


def _read(params: Params) -> tuple[list[Manifest], list[Manifest]]:
    """Return the user's jobs and their other objects. A cluster's runtime among those becomes the namespace's."""
    if not params["jobs"]:
        return [], []
    jobs, given = job_files.read(params["jobs"], list(_KINDS), _problems, manifests.NAMES)
    for job in _bodies(jobs):
        job["spec"].pop("suspend", None)  # Nobody would resume it. Where Kueue would, Kueue also suspends it.
        runtimes.drop_expiry(job["spec"])
    others = [each for each in given if objects.group_kind(each.body) != f"{CLUSTER_RUNTIME}.{GROUP}"]
    for each in given:
        if runtimes.is_runtime(each.body):
            runtimes.drop_expiry(objects.get_in(each.body, "spec", "template", "spec"))
        if each not in others:
            others.append(Manifest(runtimes.substitute(each.body, _bodies(jobs), _bodies(others)), each.place))
    return jobs, others


def _bodies(found: Iterable[Manifest]) -> list[Object]:
    return [each.body for each in found]


def _problems(job: Object) -> Iterator[str]:
    """Yield why a job could never run. Take only the first, since each test assumes the earlier ones."""
    kind, spec = job["kind"], job.get("spec")
    if objects.group_kind(job) != _KINDS[kind]:
        yield f"is {job['apiVersion']}. Write an apiVersion of the group {_KINDS[kind].partition('.')[2]}."
    yield from _problems_of_train_job(spec) if kind == "TrainJob" else _problems_of_job_set(spec)
    if (manager := objects.get_in(spec, "managedBy")) not in (None, _MANAGERS[kind]):
        yield f"is managed by {manager}, so it would not run on this cluster. Remove spec.managedBy."
    longest = "-node-0-0-xxxxx"
    if kind == "JobSet":
        longest = max((f"-{each['name']}-0-0" for each in job["spec"]["replicatedJobs"]), key=len)
    if not job_files.DNS_LABEL.fullmatch(job_files.name_of(job) + longest):
        yield (
            "has a name that makes no pod's name. Use lower-case letters, digits and '-', begin with a letter, "
            f"and keep NAME{longest} within 63 characters."
        )


def _problems_of_train_job(spec: Any) -> Iterator[str]:
    reference = objects.get_in(spec, "runtimeRef")
    if not isinstance(name := objects.get_in(reference, "name"), str) or not name:
        yield "names no runtime. Add spec.runtimeRef.name."
    if reference.get("kind") not in (None, RUNTIME, CLUSTER_RUNTIME):
        yield f"has the spec.runtimeRef.kind {reference['kind']!r}. Set it to {RUNTIME} or {CLUSTER_RUNTIME}."
    nodes = objects.get_in(spec, "trainer", "numNodes")
    if nodes is not None and (type(nodes) is not int or nodes < 1):
        yield "has no valid spec.trainer.numNodes. Set it to 1 or more."


def _problems_of_job_set(spec: Any) -> Iterator[str]:
    roles = objects.get_in(spec, "replicatedJobs")
    if not (roles and isinstance(roles, list) and all(isinstance(objects.get_in(each, "name"), str) for each in roles)):
        yield "has no valid spec.replicatedJobs. Give a list of one or more, each with a name and a template."
