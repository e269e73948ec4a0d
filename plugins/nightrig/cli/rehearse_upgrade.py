"""`nightrig rehearse-upgrade`: upgrade an operator in the middle of real work, roll it back, and compare."""

import argparse
import contextlib
import os
import re
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from nightrig import paths
from nightrig.cli import selection
from nightrig.cli.sandbox import signals_as_ctrl_c
from nightrig.errors import SetupError
from nightrig.kube.api import kubeconfig
from nightrig.platforms import PlatformSpec, in_flight
from nightrig.redaction import Redactor
from nightrig.rehearsal import report, summary
from nightrig.rehearsal.model import Rehearsal, Side, Version
from nightrig.rehearsal.stages import Stages, Subject
from nightrig.reports import store
from nightrig.reports.record import Record, Status
from nightrig.runner.batch import Batch
from nightrig.runner.console import Console
from nightrig.runner.messages import Source
from nightrig.runner.process import ChildProcess
from nightrig.sandbox import AddonRequest, parse_addon
from nightrig.sandbox.addons import Addon, registry
from nightrig.sandbox.upgrade_hosts import OwnSandbox, Release, Running, ThrowawayCluster

_EXIT_CODES = {Status.PASSED: 0, Status.FAILED: 1, Status.ERROR: 2, Status.INTERRUPTED: 130}
# These belong to the user's own runs. A known failure would hide a regression.
_NOT_INHERITED = (
    "NIGHTRIG_STORAGE",
    "NIGHTRIG_NOTIFY",
    "NIGHTRIG_KNOWN_FAILURES",
    "NIGHTRIG_PROFILES",
    "GITHUB_STEP_SUMMARY",
)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Exit code: 0 no regression, 1 a regression, 2 bad input, or it could not be judged."
    parser.add_argument("addon", metavar="ADDON", help=", ".join(in_flight.declared()))
    parser.add_argument("old", metavar="FROM", help="a release, such as v0.6.0, or the path of a checkout")
    parser.add_argument("new", metavar="TO", help="the same, for the version to upgrade to")
    parser.add_argument(
        "--out", type=Path, default=Path("out/upgrade"), metavar="DIR", help="for the report (default: out/upgrade)"
    )
    selection.add_cluster_arguments(parser)


def execute(args: argparse.Namespace) -> int:
    addon, declared, out = registry.find(args.addon), in_flight.declared(), args.out.expanduser()
    if addon.name not in declared:
        raise SetupError(f"{addon.name} has no scenario to rehearse with. These have one: {', '.join(declared)}.")
    spec, work = declared[addon.name]
    requests = [_parse_version(addon, args.old), _parse_version(addon, args.new)]
    selection.validate_cluster_arguments([], args)
    report.require_writable(out)
    report.remove_earlier(out, spec.scenario)
    host = ThrowawayCluster(addon, args.kubeconfig.expanduser(), args.context) if args.kubeconfig else OwnSandbox(addon)
    with signals_as_ctrl_c():
        old, new = host.releases(requests)
        rehearsal = Rehearsal(
            addon=addon.name, scenario=spec.scenario, before=_version(old), after=_version(new), started=time.time()
        )
        redactor = Redactor.from_environment()
        try:
            with host.start([old, new], rehearsal.notes) as running:
                cluster = kubeconfig.open_cluster(running.kubeconfig, running.context)
                cluster.redactor = redactor
                subject = _subject(spec, work, {"from": old, "to": new}, running, rehearsal, out)
                stages = Stages(rehearsal, subject, cluster, lambda stage: _say(summary.of_stage(stage), redactor))
                try:
                    stages.run()
                finally:
                    if args.kubeconfig:
                        stages.clean_up()
        except KeyboardInterrupt:
            if not rehearsal.stages:
                raise
            rehearsal.is_interrupted = True
        except SetupError as error:
            if not rehearsal.stages:
                raise
            rehearsal.notes.append(str(error))  # Only the sandbox's removal is left to fail.
    rehearsal.ended = time.time()
    rehearsal = redactor.hide(rehearsal)
    _say(f"\n{summary.closing(rehearsal)}", redactor)
    report.export(rehearsal, out)
    _say(f"\nReport: {out / report.PAGE}", redactor)
    return _EXIT_CODES[rehearsal.verdict]


def _parse_version(addon: Addon, text: str) -> AddonRequest:
    """A release wins over a folder of the same name, which can be written `./v1.2.3`."""
    if re.fullmatch(r"v?\d+\.\d+\.\d+(-[\w.-]+)?", text):
        return parse_addon(f"{addon.name}@{text}")
    if text and os.path.isdir(os.path.expanduser(text)):  # noqa: PTH111, PTH112 (Path's methods may raise)
        return parse_addon(f"{addon.name}={text}")
    raise SetupError(
        f"{text!r} is neither a release of {addon.name} nor a folder. "
        f"Write a release like {addon.default_version}, or the path of a clone of {addon.module}."
    )


def _version(release: Release) -> Version:
    source = release.source
    return Version(version=source.version, checkout=str(source.folder) * source.is_checkout, images=release.images)


def _subject(
    spec: PlatformSpec,
    work: in_flight.WorkInFlight,
    releases: Mapping[Side, Release],
    running: Running,
    rehearsal: Rehearsal,
    out: Path,
) -> Subject:
    @contextlib.contextmanager
    def provide(children: Sequence[ChildProcess]) -> Iterator[None]:
        for child in children:
            child.start({"kube_config_path": str(running.kubeconfig), "cluster_context": running.context})
        yield

    def run_scenario(side: Side) -> Record:
        batch = Batch([Source(file=paths.dag_file(spec.scenario))], {}, out / side, keeps_history=False)
        with _apart_from_the_users_runs():
            code = batch.run(provide)
        page = f"{side}/{spec.scenario}/{store.REPORT}"
        (rehearsal.before if side == "from" else rehearsal.after).report = page if (out / page).exists() else ""
        if code > 128:
            raise KeyboardInterrupt
        return batch.records[0]

    return Subject(
        spec=spec,
        work=work,
        objects={side: each.objects for side, each in releases.items()},
        apply=lambda side: running.apply(releases[side]),
        run_scenario=run_scenario,
    )


@contextlib.contextmanager
def _apart_from_the_users_runs() -> Iterator[None]:
    """Give the processes that start in the block a home of their own, and none of the user's history settings."""
    before = dict(os.environ)
    with tempfile.TemporaryDirectory(prefix="nightrig-rehearsal-") as home:
        try:
            for name in _NOT_INHERITED:
                os.environ.pop(name, None)
            os.environ["NIGHTRIG_HOME"] = home
            yield
        finally:
            del os.environ["NIGHTRIG_HOME"]
            os.environ.update(before)


def _say(text: str, redactor: Redactor) -> None:
    Console().say(redactor.hide(text))
