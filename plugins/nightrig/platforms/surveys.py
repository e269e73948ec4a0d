"""A survey checks many subjects, such as nodes, in one task, and still gives each check a result for each subject."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from nightrig.kube.api.access import Permission
from nightrig.kube.api.cluster import Cluster
from nightrig.kube.evidence import Evidence
from nightrig.kube.objects import Object
from nightrig.kube.ownership import Owner
from nightrig.reports.exhibits import Exhibit
from nightrig.reports.record import Step, Versions


@dataclass(frozen=True)
class Scope:
    """The run for which a survey is made."""

    cluster: Cluster
    owner: Owner
    namespace: str
    params: Mapping[str, Any]
    checks: Collection[str]  # Those that are selected.


@dataclass(frozen=True)
class Findings:
    summary: str
    results: Sequence[Step]  # One for each check and subject. They have no task yet.
    exhibits: Sequence[Exhibit]
    warnings: Sequence[str]
    versions: Versions
    evidence: Evidence  # Of the objects that the survey has removed again.


@dataclass(frozen=True)
class Survey:
    # Takes the params and the run's suffix. Returns an example of each object that it submits.
    examples: Callable[[Mapping[str, Any], str], Iterable[Object]]
    # Raises `SetupError` unless the cluster can be surveyed, and returns what else it must be allowed. It only reads.
    preflight: Callable[[Scope], Iterable[Permission]]
    perform: Callable[[Scope], Findings]
