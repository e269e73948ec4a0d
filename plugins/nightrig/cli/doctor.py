"""`nightrig doctor`: the preflights alone, for this machine or for a cluster."""

import argparse
import functools
import shutil
import sys
import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from nightrig import paths
from nightrig.cli import selection
from nightrig.errors import SetupError
from nightrig.profiles import reading
from nightrig.profiles.model import DEFAULT_CONNECTION, JANITOR
from nightrig.runner import batch, inspecting
from nightrig.runner.console import plain
from nightrig.runner.messages import Plan, Source
from nightrig.sandbox import Sandbox, addons_serving
from nightrig.service import vetting
from nightrig.settings import Settings

if TYPE_CHECKING:
    from nightrig.runtime.run import Run

_GB_FOR_A_FIRST_RUN = 10


class _Finding(NamedTuple):
    subject: str
    problems: Sequence[str] = ()
    notes: Sequence[str] = ()


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "It creates and starts nothing. Exit code: 0 all is ready, 2 something is missing."
    parser.add_argument("scenarios", nargs="*", metavar="DAG_ID|FILE", help="default: all, or all of the profile")
    selection.add_cluster_arguments(parser)
    selection.add_arguments(parser)


def execute(args: argparse.Namespace) -> int:
    conf, sources = selection.conf(args.conf), selection.sources(args.scenarios, args)
    selection.vet_cluster_arguments(sources, args)
    if not args.scenarios:
        profiles = {each.profile.name: each.profile for each in sources}.values()
        sources += [Source(file=paths.dags() / f"{JANITOR}.py", profile=each) for each in profiles]
    out, is_ready = sys.stdout, True
    with inspecting.private_airflow():
        for finding in _findings(sources, conf, args):
            is_ready &= not finding.problems
            details = [*finding.problems, *(f"Note: {each}" for each in finding.notes)]
            print(f"{'MISSING' if finding.problems else 'ready':7} {finding.subject}", file=out)
            print(
                "".join(textwrap.indent(plain(f"{each}\n"), " " * 8) for each in details), end="", file=out, flush=True
            )
    return 0 if is_ready else 2


def _findings(sources: Sequence[Source], conf: Mapping[str, Any], args: argparse.Namespace) -> Iterator[_Finding]:
    yield _Finding("settings", _bad_settings(uses_profiles=any(each.profile.place for each in sources)))
    runs: list[Run] = []
    refused: set[str] = set()
    for source in sources:
        try:
            selection.insist_on_sound_profiles([source])
            runs += inspecting.runs_in(selection.connected(source, args), conf)
        except SetupError as error:
            if str(error) not in refused:
                yield _Finding(
                    f"cluster {source.profile.name}" if source.profile.place else source.dag_id, [str(error)]
                )
            refused.add(str(error))
    if not refused and (
        unknown := batch.unknown_key(conf, [Plan(dag_id="", params=list(each.params)) for each in runs])
    ):
        raise SetupError(unknown)
    sandbox, machine = Sandbox(), _Finding("")
    for_sandbox = [] if args.kubeconfig else [each for each in runs if _uses_default_connection(each)]
    inspecting.connect_to(args.kubeconfig or sandbox.kubeconfig, args.context)
    if for_sandbox:
        yield (machine := _machine(sandbox))
    for run in runs:
        yield _scenario(run, functools.partial(_on_sandbox, sandbox, machine) if run in for_sandbox else _on_cluster)


def _uses_default_connection(run: "Run") -> bool:
    return run.scenario.cluster and run.conn_id == DEFAULT_CONNECTION


def _bad_settings(*, uses_profiles: bool) -> list[str]:
    problems = []
    for vet in (lambda: Settings().expiry, lambda: vetting.validate(Settings(), paths.dags())):
        try:
            vet()
        except SetupError as error:
            problems.append(str(error))
    file = None if uses_profiles else Settings().profiles
    return problems + [each.problem for each in (reading.read_for_airflow(file) if file else []) if each.problem]


def _machine(sandbox: Sandbox) -> _Finding:
    subject = "this machine, for the sandbox"
    if sandbox.running:
        return _Finding(subject, notes=["The sandbox is running."])
    try:
        sandbox.check_machine()
    except SetupError as error:
        return _Finding(subject, [f"{str(error)[0].upper()}{str(error)[1:]}"])
    free = (
        shutil.disk_usage(next(each for each in (Settings().cache, *Settings().cache.parents) if each.exists())).free
        / 1e9
    )
    cramped = (
        f"{Settings().cache} has {free:.1f} GB free, and a first run takes about {_GB_FOR_A_FIRST_RUN} GB. "
        "NIGHTRIG_CACHE moves it."
    )
    return _Finding(subject, notes=[cramped] if free < _GB_FOR_A_FIRST_RUN else [])


def _scenario(run: "Run", look: Callable[["Run", Sequence[str]], _Finding]) -> _Finding:
    from nightrig.preflight import validation

    try:
        kinds = validation.validate_offline(run)
    except SetupError as error:
        return _Finding(run.dag.dag_id, [str(error)])
    return look(run, kinds) if run.scenario.cluster else _Finding(run.dag.dag_id)


def _on_sandbox(sandbox: Sandbox, machine: _Finding, run: "Run", kinds: Sequence[str]) -> _Finding:
    if machine.problems:
        return _Finding(run.dag.dag_id, ["It needs a cluster, and the sandbox cannot start here; see above."])
    absent = [each.name for each in addons_serving(kinds) if each.name not in sandbox.addons]
    if sandbox.running and not absent:
        return _on_cluster(run, kinds)
    return _Finding(run.dag.dag_id, notes=[f"A run installs {each}, and builds it the first time." for each in absent])


def _on_cluster(run: "Run", kinds: Sequence[str]) -> _Finding:
    from nightrig.preflight import doctor

    found = doctor.examine(run)
    cures = [
        f"Its operator is {each.name}. On a throwaway cluster, `nightrig run --kubeconfig FILE --with {each.name}` "
        "installs it."
        for each in addons_serving(found.unserved)
    ]
    return _Finding(run.dag.dag_id, [*found.problems, *cures], found.notes)
