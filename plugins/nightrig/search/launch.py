"""Start a fit. Everything that can be refused is refused before anything is changed."""

import os
from pathlib import Path
from typing import Any

from nightrig.errors import SetupError
from nightrig.kube.api.kinds import SECRET
from nightrig.kube.objects import Object
from nightrig.search import job, packing, permissions, planning, saved
from nightrig.search.location import Location, package_for
from nightrig.search.options import Options
from nightrig.search.pod import data
from nightrig.search.pod.folder import INPUTS, Folder
from nightrig.search.saved import Fit, Record
from nightrig.search.site import CLAIM, Site


def launch(search: Any, X: Any, y: Any, fit_params: dict[str, Any], options: Options, location: Location) -> Fit:
    site = location.site
    X, y = _reachable(X, "X", options), _reachable(y, "y", options)

    def read(name: str, url: str) -> Any:
        with location.explaining("read", url):
            return data.read(url, location.options_for(url), is_target=name == "y")

    workers = options.workers or site.schedulable_nodes(options.node_selector)
    plan = planning.plan(search, X, y, fit_params, workers, read)
    fit = Fit(name=job.new_name(options.task_name), candidates=plan.candidates, workers=plan.workers)
    back_ends = filter(None, (package_for(each) for each in (location.uri, X, y) if isinstance(each, str)))
    manifests = job.manifests(options, fit, location, {*plan.packages, *options.packages}, set(back_ends))
    site.create(manifests[-1], dry_run=True)
    for kind, name in [(SECRET, options.secret), *((CLAIM, claim) for claim in options.volumes.values())]:
        if name:
            site.insist_on(kind, name)
    earlier = prepare_storage(options, location)
    with location.explaining("write to"):
        _upload(plan.inputs, location.folder / fit.name, options, site, manifests[-1])
        if earlier and earlier.fit:
            job.remove(Site(site.cluster, earlier.options.namespace), earlier.fit.name)
            (location.folder / earlier.fit.name).remove()
    # The record comes first: a driver that dies now must not leave a Job that nobody knows of.
    save(search, options, location, fit)
    for manifest in manifests:
        site.create(manifest)
    return fit


def prepare_storage(options: Options, location: Location) -> Record | None:
    """Returns what is saved there already."""
    if location.store:
        location.store.ensure(options.image or packing.STOCK_IMAGE)
    with location.explaining("use"):
        return saved.read(location.folder, location.uri)


def save(search: Any, options: Options, location: Location, fit: Fit | None) -> None:
    packed = planning.pack(search, packing.Packer())
    with location.explaining("write to"):
        saved.write(location.folder, Record(python=packing.PYTHON, options=options, fit=fit), packed)


def _upload(inputs: bytes, folder: Folder, options: Options, site: Site, workers: Object) -> None:
    """Store the inputs. With shared volumes, also give the Job `workers` the groups that it needs there."""
    user = site.prepared(workers)["spec"]["template"]["spec"]["securityContext"].get("runAsUser")
    mounts = [Path(each) for each in options.volumes]
    shared = Path(folder.path) if (options.storage or "").startswith("/") else None
    if shared:
        permissions.create_fit_folder(folder, inputs, max(filter(shared.is_relative_to, mounts)), user)
    else:
        folder.write(INPUTS, inputs)
    if groups := permissions.supplemental_groups(mounts, shared, user):
        workers["spec"]["template"]["spec"]["securityContext"]["supplementalGroups"] = groups


def _reachable(value: Any, name: str, options: Options) -> Any:
    if not isinstance(value, str | os.PathLike):
        return value
    url = options.reachable(os.fspath(value), name)
    if not url.endswith(data.SUFFIXES):
        raise SetupError(
            f"{name} is {url}, whose format is unknown. Give a file that ends in {', '.join(data.SUFFIXES)}."
        )
    return url
