"""What explains a run, within fixed bounds: objects, events, logs and the controllers' state."""

from nightrig.kube.evidence.bounds import elided
from nightrig.kube.evidence.collection import Collection
from nightrig.kube.evidence.gathering import container_statuses, controllers, gather, pod_logs
from nightrig.kube.evidence.hiding import CREDENTIAL_NAME, hide
from nightrig.kube.evidence.model import Controller, Event, Evidence, Log

__all__ = [
    "CREDENTIAL_NAME",
    "Collection",
    "Controller",
    "Event",
    "Evidence",
    "Log",
    "container_statuses",
    "controllers",
    "elided",
    "gather",
    "hide",
    "pod_logs",
]
