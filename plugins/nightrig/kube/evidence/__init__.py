"""What explains a run, within fixed bounds: objects, events, logs and the controllers' state."""

from nightrig.kube.evidence.limits import Collector, shorten_middle
from nightrig.kube.evidence.model import Controller, Event, Evidence, Log
from nightrig.kube.evidence.snapshot import CREDENTIAL_NAME, container_statuses, controllers, gather, pod_logs, redact

__all__ = [
    "CREDENTIAL_NAME",
    "Collector",
    "Controller",
    "Event",
    "Evidence",
    "Log",
    "container_statuses",
    "controllers",
    "gather",
    "pod_logs",
    "redact",
    "shorten_middle",
]
