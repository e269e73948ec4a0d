"""What a controller's Deployment and its log say."""

import re
from collections.abc import Iterator, Sequence

from nightrig.kube import objects
from nightrig.kube.diagnosis.findings import gist
from nightrig.kube.evidence import Controller

_REFUSAL = re.compile(r"is forbidden|denied (the )?request|failed calling webhook")  # Some log these as mere news.
_ERROR_LINE = re.compile(r'^[EF]\d{4} |"level":"(?:error|fatal)"|level=(?:error|fatal)|\bERROR\b|^panic:')
_ROUTINE = re.compile(r"the object has been modified|already exists(?! and is not managed)|not found")
_LOG_PREFIX = re.compile(r"^[EFWI]\d{4} [\d:.]+ +\d+ \S+\] ")
_JSON_NOISE = re.compile(r'"(?:level|ts|reconcileID|stacktrace)":(?:"(?:[^"\\]|\\.)*"|[\d.]+),?')
_LOST_EVENT = "Server rejected event"


def not_running(controller: Controller) -> Iterator[str]:
    if controller.place and not controller.ready:
        state = f"has none of its {controller.wanted} pods ready" if controller.wanted else "is scaled to zero"
        last = [line for log in controller.logs for line in log.text.splitlines() if line.strip()][-1:]
        said = "".join(f" Its log ends: {_readable(line)}" for line in last if controller.wanted)
        yield f"{controller.name} is not running: Deployment {controller.place} {state}.{said}"


def logged_errors(controller: Controller, namespace: str, names: Sequence[str]) -> Iterator[str]:
    """The latest errors about our objects or, failing those, about what keeps the controller from all its work."""
    errors = [line for log in controller.logs for line in log.text.splitlines() if _is_error(line)]
    here = [line for line in errors if namespace in line]
    ours = [line for line in here if any(re.search(rf"\b{re.escape(name)}\b", line) for name in names)]
    at_home = f'in the namespace "{controller.place.partition("/")[0]}"'  # Where it takes its lease.
    general = [
        line
        for line in errors
        if "at the cluster scope" in line or at_home in line.replace('\\"', '"') or line.startswith("panic:")
    ]
    latest_first = (ours or general)[::-1]
    # An event that could not be recorded explains a missing event, and nothing else.
    ranked = sorted(latest_first, key=lambda line: _LOST_EVENT in line)
    distinct: dict[str, str] = {}
    for line in map(_readable, ranked):
        distinct.setdefault(_LOST_EVENT if _LOST_EVENT in line else gist(line), line)
    for line in list(distinct.values())[:2]:
        yield f"{controller.name} logged: {line}"


def accounted_for(controllers: Sequence[Controller], *, is_all: bool) -> Iterator[str]:
    """For a failure that no error explains: which logs were not read and, if that `is_all`, what is left to suspect."""
    read = list(dict.fromkeys(each.name for each in controllers if each.place))
    if read and is_all:
        yield (
            f"No warning, and no error in the log of {' or '.join(read)}, is about these objects. If their state is "
            "not one that the controller would write, look for a mutating admission policy or webhook."
        )
    for each in controllers:
        if each.problem:
            yield f"As for {each.name}, {each.problem}."


def _is_error(line: str) -> bool:
    if _REFUSAL.search(line):
        return "is being terminated" not in line
    return bool(_ERROR_LINE.search(line)) and not _ROUTINE.search(line)


def _readable(line: str) -> str:
    return objects.shortened(_JSON_NOISE.sub("", _LOG_PREFIX.sub("", line)).replace('\\"', '"'), 700)
