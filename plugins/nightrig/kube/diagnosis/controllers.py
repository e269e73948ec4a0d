"""Causes found in a controller's Deployment, pods and log."""

import collections
import contextlib
import json
import re
from collections.abc import Iterator, Sequence

from nightrig.kube import objects
from nightrig.kube.api.cluster import Cluster
from nightrig.kube.api.errors import ApiError
from nightrig.kube.api.kinds import POD, Target
from nightrig.kube.diagnosis.findings import log_lines, normalize
from nightrig.kube.evidence import Controller, shorten_middle
from nightrig.kube.objects import Object

_REFUSAL = re.compile(r"is forbidden|denied (the )?request|failed calling webhook")  # Some log these at the info level.
_ERROR_LINE = re.compile(r'^[EF]\d{4} |"level":"(?:error|fatal)"|level=(?:error|fatal)|\bERROR\b|^panic:')
_ROUTINE = re.compile(r"the object has been modified|already exists(?! and is not managed)|not found")
_MISSING_OBJECT = re.compile(r'" not found')  # As the API server words it.
_LOG_PREFIX = re.compile(r"^[EFWI]\d{4} [\d:.]+ +\d+ \S+\] ")
_KLOG_ERROR = re.compile(r'"([^"]*)" err="((?:[^"\\]|\\.)*)"')
_WAITING = re.compile(r"requeue|retrying|waiting for", re.IGNORECASE)
_REPEATS = 5
_LOST_EVENT = "Server rejected event"


def not_running(controller: Controller) -> Iterator[str]:
    if controller.place and not controller.ready:
        state = f"has none of its {controller.wanted} pods ready" if controller.wanted else "is scaled to zero"
        last = _lines(controller)[-1:]
        logged = "".join(f" Its log ends: {_readable(line)}" for line in last if controller.wanted)
        yield f"{controller.name} is not running: Deployment {controller.place} {state}.{logged}"


def logged_errors(controller: Controller, namespace: str, names: Sequence[str]) -> Iterator[str]:
    """Yield the latest errors about our objects or, if there are none, those that stop all of its work."""
    errors = list(filter(_is_error, _lines(controller)))
    ours = [*_lasting_absences(_about(_lines(controller), namespace, names)), *_about(errors, namespace, names)]
    own_namespace = f'in the namespace "{controller.place.partition("/")[0]}"'  # Where it takes its lease.
    general = [
        line
        for line in errors
        if "at the cluster scope" in line or own_namespace in line.replace('\\"', '"') or line.startswith("panic:")
    ]
    distinct: dict[str, str] = {}
    for line in map(_readable, reversed(ours or general)):
        distinct.setdefault(
            normalize(line.rpartition(": ")[2]), line
        )  # Each caller logs an error again, with a prefix.
    for line in list(distinct.values())[:2]:
        yield f"{controller.name} logged: {line}"


def logged_with(controller: Controller, text: str, namespace: str, name: str) -> Iterator[str]:
    """Yield the latest line about an object that has this text."""
    for line in _about([each for each in _lines(controller) if text in each], namespace, [name])[-1:]:
        yield f"{controller.name} logged: {_readable(line)}"


def lost_events(controller: Controller, namespace: str) -> Iterator[str]:
    """Yield a failure to record an event. It explains a missing event, and nothing else."""
    for line in [each for each in _lines(controller) if _LOST_EVENT in each and namespace in each][-1:]:
        yield f"{controller.name} logged: {_readable(line)}"


def logged_waiting(controller: Controller, namespace: str, names: Sequence[str]) -> Iterator[str]:
    """Yield a message that the controller repeats while it waits, without counting it as an error."""
    waiting = [line for line in _lines(controller) if _WAITING.search(line) and not _ROUTINE.search(line)]
    logged = list(map(_readable, _about(waiting, namespace, names)))[-_REPEATS:]
    if len(logged) == _REPEATS and len(set(map(normalize, logged))) == 1:
        yield f"{controller.name} keeps logging: {logged[-1]}"


def _lines(controller: Controller) -> list[str]:
    return [line for log in controller.logs for line in log_lines(log.text)]


def _about(lines: Sequence[str], namespace: str, names: Sequence[str]) -> list[str]:
    """Return the lines about these objects or, given no names, about the namespace."""
    named = re.compile(rf"(?<![\w-])(?:{'|'.join(map(re.escape, names))})(?![\w-])")
    return [line for line in lines if namespace in line and (not names or named.search(line))]


def _is_error(line: str) -> bool:
    if _LOST_EVENT in line:
        return False
    if _REFUSAL.search(line):
        return "is being terminated" not in line
    return bool(_ERROR_LINE.search(line)) and not _ROUTINE.search(line)


def _lasting_absences(lines: Sequence[str]) -> list[str]:
    """Return the errors that keep saying "not found" of something other than an object, which a cache may lag on."""
    absences = [each for each in lines if "not found" in each and _ERROR_LINE.search(each)]
    worded = {each: _readable(each) for each in absences if not _MISSING_OBJECT.search(each)}
    counts = collections.Counter(worded[each] for each in absences if each in worded)
    return [line for line, text in worded.items() if counts[text] >= _REPEATS]


def _readable(line: str) -> str:
    """Return a log line's message and error, without the other fields of a structured line."""
    line = _LOG_PREFIX.sub("", line)
    if klog := _KLOG_ERROR.match(line):
        line = f"{klog[1]}: {klog[2]}"
    before, brace, rest = line.partition("{")
    with contextlib.suppress(ValueError, RecursionError):
        fields = json.loads(brace + rest)
        message = fields.get("msg") or before.strip().rpartition("\t")[2]
        if message and (error := fields.get("error") or fields.get("err") or fields.get("note")):
            line = f"{message}: {error}"
        elif message and not before:
            line = str(message)
    return shorten_middle(line.replace('\\"', '"'), 700)


def find_restarts(cluster: Cluster, controllers: Sequence[Controller], since: float) -> list[str]:
    """Return the controllers' restarts since that time. Neither their present state nor their logs show these."""
    found: list[str] = []
    for each in controllers:
        for name in dict.fromkeys(log.pod for log in each.logs):
            with contextlib.suppress(ApiError):
                pods = cluster.iter_objects(Target(POD, each.place.partition("/")[0], name))
                found += [cause for pod in pods for cause in pod_restarts(each.name, pod, since)][:1]
    return found


def pod_restarts(controller: str, pod: Object, since: float) -> Iterator[str]:
    for status in objects.get_in(pod, "status", "containerStatuses") or []:
        started = objects.get_in(status, "state", "running", "startedAt")
        if started and objects.epoch_seconds(started) > since:
            ended = objects.get_in(status, "lastState", "terminated")
            how = f"after exit code {ended.get('exitCode')} ({ended.get('reason')})" if ended else "in a new pod"
            yield (
                f"{controller} restarted during the run, at {started}, {how}. See: kubectl --namespace "
                f"{objects.namespace(pod)} " + (f"logs --previous {objects.name(pod)}" if ended else "events")
            )
