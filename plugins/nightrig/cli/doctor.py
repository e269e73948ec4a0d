"""`nightrig doctor`: the preflights alone, for this machine or for a cluster."""

import argparse
import shutil
import sys
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from nightrig import paths
from nightrig.cli import selection
from nightrig.errors import SetupError
from nightrig.profiles import choosing
from nightrig.profiles.model import JANITOR
from nightrig.redaction import Redactor
from nightrig.runner import airflow_home, batch
from nightrig.runner.console import plain
from nightrig.runner.messages import Source
from nightrig.sandbox import Sandbox, addons_serving
from nightrig.service import validation as service_validation
from nightrig.settings import Settings, absolute

if TYPE_CHECKING:
    from nightrig.runtime.run import Run

_GB_FOR_A_FIRST_RUN = 10


class _Finding(NamedTuple):
    subject: str
    problems: Sequence[str] = ()
    notes: Sequence[str] = ()


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "It creates and starts nothing. Exit code: 0 all is ready, 2 something is missing."
    parser.add_argument("scenarios", nargs="*", metavar="DAG_ID|FILE", help="default: as for run, and the janitor")
    selection.add_cluster_arguments(parser)
    selection.add_arguments(parser)


def execute(args: argparse.Namespace) -> int:
    conf, sources = selection.parse_conf(args.conf), selection.sources(args.scenarios, args)
    selection.validate_cluster_arguments(sources, args)
    if not args.scenarios:
        profiles = {each.profile.name: each.profile for each in sources}.values()
        sources += [Source(file=paths.dag_file(JANITOR), profile=each) for each in profiles]
    out, is_ready = sys.stdout, True
    with airflow_home.in_this_process():
        for finding in _findings(sources, conf, args):
            is_ready &= not finding.problems
            details = [*finding.problems, *(f"Note: {each}" for each in finding.notes)]
            print(f"{'MISSING' if finding.problems else 'ready':7} {finding.subject}", file=out)
            for each in details:
                out.write(textwrap.indent(plain(f"{each}\n"), " " * 8))
            out.flush()
    return 0 if is_ready else 2


def _findings(sources: Sequence[Source], conf: Mapping[str, Any], args: argparse.Namespace) -> Iterator[_Finding]:
    from nightrig.runner.loading import Loader

    loader = Loader()
    yield _Finding("settings", _bad_settings(uses_profiles=any(each.profile.place for each in sources)))
    runs: list[Run] = []
    refused: set[str] = set()
    for source in sources:
        try:
            selection.require_valid_profiles([source])
            runs += loader.previews(selection.with_sandbox_params(selection.with_connection(source, args), args), conf)
        except SetupError as error:
            subject = f"cluster {source.profile.name}" if source.profile.place else source.dag_id
            if str(error) not in refused:
                yield _Finding(subject, [Redactor.from_environment(conf).hide(str(error))])
            refused.add(str(error))
    if not refused and (unknown := batch.unknown_param(conf, [each.params for each in runs])):
        raise SetupError(unknown)
    sandbox, machine = Sandbox(), _Finding("")
    for_sandbox = [] if args.kubeconfig else [each for each in runs if each.uses_default_connection]
    kubeconfig = absolute(args.kubeconfig or sandbox.kubeconfig)
    airflow_home.set_connection({"kube_config_path": str(kubeconfig), "cluster_context": args.context})
    if for_sandbox:
        yield (machine := _machine(sandbox))
    for run in runs:
        found = _scenario(run, sandbox if run in for_sandbox else None, machine)
        yield _Finding(found.subject, run.redactor.hide(found.problems), run.redactor.hide(found.notes))


def _bad_settings(*, uses_profiles: bool) -> list[str]:
    problems = []
    for validate in (lambda: Settings().expiry, lambda: service_validation.validate(paths.dags())):
        try:
            validate()
        except SetupError as error:
            problems.append(str(error))
    if not uses_profiles:
        problems += [each.problem for each in choosing.configured().values() if each.problem]
    return problems


def _machine(sandbox: Sandbox) -> _Finding:
    subject = "this machine, for the sandbox"
    if sandbox.running:
        return _Finding(subject, notes=["The sandbox is running."])
    try:
        sandbox.check_machine()
    except SetupError as error:
        return _Finding(subject, [f"{str(error)[0].upper()}{str(error)[1:]}"])
    cache = Settings().cache
    free = shutil.disk_usage(next(each for each in (cache, *cache.parents) if each.exists())).free / 1e9
    warning = (
        f"{cache} has {free:.1f} GB free, and a first run takes about {_GB_FOR_A_FIRST_RUN} GB. "
        "NIGHTRIG_CACHE moves it."
    )
    return _Finding(subject, notes=[warning] if free < _GB_FOR_A_FIRST_RUN else [])


def _scenario(run: "Run", sandbox: Sandbox | None, machine: _Finding) -> _Finding:
    """Return what a scenario lacks. `sandbox` is None unless the scenario would run there."""
    from nightrig.preflight import doctor, validation

    dag_id = run.dag.dag_id
    try:
        kinds = validation.validate_offline(run)
    except SetupError as error:
        return _Finding(dag_id, [str(error)])
    if not run.scenario.cluster:
        return _Finding(dag_id)
    if sandbox:
        if machine.problems:
            return _Finding(dag_id, ["It needs a cluster, and the sandbox cannot start here; see above."])
        absent = [each.name for each in addons_serving(kinds) if each.name not in sandbox.addons]
        if absent or not sandbox.running:
            return _Finding(dag_id, notes=[f"A run installs {each}, and builds it the first time." for each in absent])
    found = doctor.check_scenario(run)
    fixes = [
        f"Its operator is {each.name}. On a throwaway cluster, `nightrig run --kubeconfig FILE --with {each.name}` "
        "installs it."
        for each in addons_serving(found.unserved)
    ]
    return _Finding(dag_id, [*found.problems, *fixes], found.notes)
