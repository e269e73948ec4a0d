"""Start a fit. All input is validated before anything is changed."""

import os
from pathlib import Path
from typing import Any

from nightrig.errors import SetupError
from nightrig.kube.api.kinds import SECRET
from nightrig.kube.objects import Object
from nightrig.search import job, packing, permissions, planning
from nightrig.search.namespace import CLAIM, Namespace
from nightrig.search.options import Options
from nightrig.search.pod.folder import DATA_SUFFIXES, INPUTS, Folder, read_data
from nightrig.search.storage import Fit, Location, Record, package_for


def launch(search: Any, X: Any, y: Any, fit_params: dict[str, Any], options: Options, location: Location) -> Fit:
    namespace = location.namespace
    X, y = _validate_data(X, "X", options), _validate_data(y, "y", options)

    def read(name: str, url: str) -> Any:
        with location.translate_errors("read", url):
            return read_data(url, location.options_for(url), is_target=name == "y")

    workers = options.workers or namespace.count_schedulable_nodes(options.node_selector)
    plan = planning.plan(search, X, y, fit_params, workers, read)
    fit = Fit(name=job.new_name(options.task_name), candidates=plan.candidates, workers=plan.workers)
    back_ends = filter(None, (package_for(each) for each in (location.uri, X, y) if isinstance(each, str)))
    manifests = job.manifests(options, fit, location, {*plan.packages, *options.packages}, set(back_ends))
    namespace.create(manifests[-1], dry_run=True)
    if options.secret:
        namespace.require(SECRET, options.secret)
    for claim in options.volumes.values():
        namespace.require(CLAIM, claim)
    earlier = prepare_storage(options, location)
    with location.translate_errors("write to"):
        _upload(plan.inputs, location.folder / fit.name, options, namespace, manifests[-1])
        if earlier and earlier.fit:
            job.remove(Namespace(namespace.cluster, earlier.options.namespace), earlier.fit.name)
            (location.folder / earlier.fit.name).remove()
    # The record comes first: a driver that dies now must not leave a Job that nobody knows of.
    save(search, options, location, fit)
    for manifest in manifests:
        namespace.create(manifest)
    return fit


def prepare_storage(options: Options, location: Location) -> Record | None:
    """Start the default store if it is needed, and return the record that is saved there already, if any."""
    if location.store:
        location.store.ensure(options.pod_image)
    with location.translate_errors("use"):
        return location.read_record()


def save(search: Any, options: Options, location: Location, fit: Fit | None) -> None:
    packed = planning.pack(search, packing.Packer())
    with location.translate_errors("write to"):
        location.save(Record(python=packing.PYTHON, options=options, fit=fit), packed)


def _upload(inputs: bytes, folder: Folder, options: Options, namespace: Namespace, workers: Object) -> None:
    """Store the inputs. With shared volumes, also give the Job `workers` the groups that it needs there."""
    user = namespace.prepared(workers)["spec"]["template"]["spec"]["securityContext"].get("runAsUser")
    mounts = [Path(each) for each in options.volumes]
    shared = Path(folder.path) if (options.storage or "").startswith("/") else None
    if shared:
        permissions.create_fit_folder(folder, inputs, max(filter(shared.is_relative_to, mounts)), user)
    else:
        folder.write(INPUTS, inputs)
    if groups := permissions.supplemental_groups(mounts, shared, user):
        workers["spec"]["template"]["spec"]["securityContext"]["supplementalGroups"] = groups


def _validate_data(value: Any, name: str, options: Options) -> Any:
    if not isinstance(value, str | os.PathLike):
        return value
    url = options.reachable(os.fspath(value), name)
    if not url.endswith(DATA_SUFFIXES):
        raise SetupError(
            f"{name} is {url}, whose format is unknown. Give a file that ends in {', '.join(DATA_SUFFIXES)}."
        )
    return url
