"""Start the Job of a fit, or of its resumption. All input is validated before anything is changed."""

import functools
import os
from pathlib import Path, PurePosixPath
from typing import Any

from nightrig.errors import SetupError
from nightrig.kube.api.kinds import SECRET
from nightrig.kube.objects import Object
from nightrig.search import job, packing, permissions
from nightrig.search.namespace import CLAIM, Namespace
from nightrig.search.options import Options
from nightrig.search.pod.folder import DATA_SUFFIXES, INPUTS, RESULTS, read_data
from nightrig.search.storage import Fit, Location, Requirements, package_for


def launch(search: Any, X: Any, y: Any, fit_params: dict[str, Any], options: Options, location: Location) -> Fit:
    """Start a fit, in place of any earlier one of the same task name."""
    from nightrig.search import planning  # Importing scikit-learn takes time.

    namespace = location.namespace
    X, y = _validate_data(X, "X", options), _validate_data(y, "y", options)
    plan = planning.plan(
        search, X, y, fit_params, _count_workers(options, namespace), functools.partial(_read, location)
    )
    needs = plan.requirements
    fit = Fit(
        name=job.new_name(options.task_name), candidates=plan.candidates, workers=plan.workers, requirements=needs
    )
    config_map, manifest = _validated_manifests(options, fit, needs, location)
    earlier = location.prepare(options.pod_image)
    with location.translate_errors("write to"):
        _prepare_folder(fit, plan.inputs, options, location, manifest)
        if earlier and earlier.fit:
            job.remove(Namespace(namespace.cluster, earlier.options.namespace), earlier.fit.job_name)
            (location.folder / earlier.fit.name).remove()
    # The record comes first: a driver that dies now must not leave a Job that no record names.
    location.save(planning.pack(search, packing.Packer()), options, fit)
    namespace.create(config_map)
    namespace.create(manifest)
    return fit


def resume(stopped: Fit, options: Options, location: Location) -> Fit:
    """Replace the fit's Job by a new one, whose workers find the results of the old."""
    from nightrig.search import planning

    namespace = location.namespace
    with location.translate_errors("read"):
        folder = location.folder / stopped.name
        left = stopped.candidates - len((folder / RESULTS).numbers())
        needs = stopped.requirements or planning.requirements_of(
            packing.loads(folder.read(INPUTS), location.uri), functools.partial(_read, location)
        )
    for name, present in packing.versions(needs.versions).items():
        if present != needs.versions[name]:
            raise SetupError(
                f"{options.task_name} was begun with {name} {needs.versions[name]}, and this process has {present}, "
                "so their scores may not be comparable. Resume it with that version, or call fit to start it anew."
            )
    for name, url in needs.urls.items():
        options.reachable(url, name)
    workers = max(1, min(_count_workers(options, namespace), needs.units, left))  # One may have to refit the winner.
    fit = stopped.model_copy(update={"workers": workers, "resumes": stopped.resumes + 1, "requirements": needs})
    config_map, manifest = _validated_manifests(options, fit, needs, location)
    with location.translate_errors("write to"):
        _prepare_folder(fit, None, options, location, manifest)
    job.remove(namespace, stopped.job_name)
    location.save_record(options, fit)
    namespace.create(config_map)
    namespace.create(manifest)
    return fit


def _count_workers(options: Options, namespace: Namespace) -> int:
    return options.workers or namespace.count_schedulable_nodes(options.node_selector)


def _validate_data(value: Any, name: str, options: Options) -> Any:
    if not isinstance(value, str | os.PathLike):
        return value
    url = options.reachable(os.fspath(value), name)
    if not url.endswith(DATA_SUFFIXES):
        raise SetupError(
            f"{name} is {url}, whose format is unknown. Give a file that ends in {', '.join(DATA_SUFFIXES)}."
        )
    return url


def _read(location: Location, name: str, url: str) -> Any:
    with location.translate_errors("read", url):
        return read_data(url, location.options_for(url), is_target=name == "y")


def _validated_manifests(options: Options, fit: Fit, needs: Requirements, location: Location) -> list[Object]:
    """Return the ConfigMap and the Job, if the cluster would take the Job and has what its pods mount."""
    back_ends = filter(None, map(package_for, (location.uri, *needs.urls.values())))
    config_map, manifest = job.manifests(options, fit, location, {*needs.packages, *options.packages}, set(back_ends))
    location.namespace.create(manifest, dry_run=True)
    if options.secret:
        location.namespace.require(SECRET, options.secret)
    for claim in options.volumes.values():
        location.namespace.require(CLAIM, claim)
    return [config_map, manifest]


def _prepare_folder(fit: Fit, inputs: bytes | None, options: Options, location: Location, manifest: Object) -> None:
    """Store any inputs. With shared volumes, also give the Job's pods the access that they need there."""
    user = location.namespace.prepared(manifest)["spec"]["template"]["spec"]["securityContext"].get("runAsUser")
    folder, mounts, shared = location.folder / fit.name, [Path(each) for each in options.volumes], None
    if options.storage and options.storage.startswith("/"):
        # A search may have been loaded where its volume has another path than in the workers.
        shared, in_pod = Path(folder.path), PurePosixPath(options.storage, options.task_name, fit.name)
        mount = shared.parents[in_pod.parents.index(max(filter(in_pod.is_relative_to, mounts)))]
        mounts.append(mount)
        if inputs:
            permissions.write_inputs(folder, inputs)
        permissions.create_folders(folder, fit.resumes, mount, user)
    elif inputs:
        folder.write(INPUTS, inputs)
    if groups := permissions.supplemental_groups(mounts, shared, user):
        manifest["spec"]["template"]["spec"]["securityContext"]["supplementalGroups"] = groups
