"""A DAG run as its tasks see it: the params, the cluster, the namespace and the objects that it has created."""

import contextlib
import copy
import enum
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Protocol, Self, runtime_checkable

from airflow.sdk import DAG

from nightrig import measurements, paths, platforms
from nightrig.errors import NightrigError, SetupError
from nightrig.kube import diagnosis, evidence, leftovers, objects, openshift, pod_history
from nightrig.kube.api import access
from nightrig.kube.api.client import Client
from nightrig.kube.api.cluster import Cluster
from nightrig.kube.api.kinds import Kind, Target
from nightrig.kube.api.schema import FieldPath, Schemas
from nightrig.kube.evidence import Evidence
from nightrig.kube.manifests import Manifest
from nightrig.kube.objects import Object
from nightrig.kube.ownership import Owner
from nightrig.profiles import tailoring
from nightrig.profiles.model import DEFAULT_CONNECTION
from nightrig.redaction import Redactor
from nightrig.runtime import connection, scenario_spec, selection

CONTROLLER_RULES = (
    access.rule("apps", "deployments", ["list"]),
    access.rule("", "pods", ["list"]),
    access.rule("", "pods/log", ["get"]),
)
CLOCK_SKEW_SECONDS = 5


class Mode(enum.Enum):
    """How much a task may ask when it plans."""

    OFFLINE = enum.auto()  # There is no cluster.
    PREVIEW = enum.auto()  # The same, for people to read. It may take a while, and show made-up names.
    ONLINE = enum.auto()


class FieldUse(NamedTuple):
    """A field that a `fail_on` names. One of the kinds must have it."""

    condition: str
    kinds: list[Kind]
    path: FieldPath


@dataclass
class Plan:
    """What a task will do, as far as that is known before the run. The last four fields are filled only online."""

    manifests: list[Manifest] = field(default_factory=list)
    kind_names: list[str] = field(default_factory=list)  # The kinds that its arguments spell out.
    output_kinds: list[Kind] = field(default_factory=list)
    permissions: list[access.Permission] = field(default_factory=list)
    selections: list[Target] = field(default_factory=list)  # For the server to validate their selectors.
    fields: list[FieldUse] = field(default_factory=list)


@runtime_checkable
class Task(Protocol):
    """What preflight asks of a task. `StepOperator` implements it."""

    task_id: str
    check: str
    if_permitted: bool

    def validate(self, run: "Run") -> None: ...

    def plan(self, run: "Run", mode: Mode) -> Plan: ...


class Run:
    def __init__(self, dag: DAG, run_id: str, params: Mapping[str, Any], started: float | None = None) -> None:
        self.dag = dag
        self.params = dict(params)
        self.started = started or time.time()
        self.scenario = scenario_spec.of(dag) or scenario_spec.ScenarioSpec()
        self.site = self.scenario.profile.settings
        self.owner = Owner(dag.dag_id, run_id, self._apply_profile)
        self.redactor = Redactor.from_environment(self.params)
        self.assumed_apis: Mapping[str, str] | None = None  # Where there is no cluster to say what it serves.
        self._plans: dict[tuple[str, Mode], Plan] = {}

    @classmethod
    def of(cls, context: Any) -> "Run":
        started = context["dag_run"].start_date
        return cls(context["dag"], context["run_id"], context["params"], started and started.timestamp())

    @property
    def conn_id(self) -> str:
        return str(self.params.get("kubernetes_conn_id", DEFAULT_CONNECTION))

    @property
    def uses_default_connection(self) -> bool:
        return self.scenario.cluster and self.conn_id == DEFAULT_CONNECTION

    @cached_property
    def cluster(self) -> Cluster:
        if not self.scenario.cluster:
            raise SetupError("This task needs a cluster. Remove cluster=False from the scenario.")
        clients = {} if self.scenario.clients is None else self.scenario.clients
        if self.conn_id not in clients:
            clients[self.conn_id] = Client(connection.connector(self.conn_id))
        return Cluster(clients[self.conn_id], redactor=self.redactor)

    @property
    def has_used_cluster(self) -> bool:
        return "cluster" in vars(self)

    def with_retry_seconds(self, seconds: float) -> Self:
        """Return a view of this run whose cluster retries a request for this long."""
        view = copy.copy(self)
        view.cluster = self.cluster.with_retry_seconds(seconds)
        return view

    @cached_property
    def skipped_tasks(self) -> set[str]:
        """The ids of the tasks that the `checks` param leaves out."""
        return selection.skipped_tasks(self.dag, self.params)

    @property
    def tasks(self) -> list[Task]:
        """The selected tasks that are nightrig's."""
        return [task for task in self.dag.tasks if task.task_id not in self.skipped_tasks and isinstance(task, Task)]

    def plan_of(self, task: Task, mode: Mode) -> Plan:
        """Return a task's plan. It is cached, since each task's plan builds on those of its inputs."""
        if (task.task_id, mode) not in self._plans:
            with measurements.collect(measurements.Collected()):  # Only the task's own call of a function counts.
                plan = self._plans[task.task_id, mode] = task.plan(self, mode)
            self.redactor.learn([each.body for each in plan.manifests], is_submitted=True)
        return self._plans[task.task_id, mode]

    def served(self, kind: str) -> str | None:
        """Return the preferred apiVersion of a kind, or None if the cluster does not serve it."""
        return self.cluster.kinds.version_of(kind) if self.assumed_apis is None else self.assumed_apis.get(kind)

    def has_field(self, kind: str, path: str) -> bool:
        """Return whether the cluster's schema allows a field, such as `spec.suspend`. A preview has no schema."""
        if self.assumed_apis is not None:
            return False
        return not Schemas(self.cluster.client).why_unknown(self.cluster.kinds.named(kind), tuple(path.split(".")))

    def missing_rules(self, verb: str, *kinds: str) -> list[str]:
        """Return the RBAC rules that the connection lacks for this verb on these kinds. A preview lacks none."""
        if self.assumed_apis is not None:
            return []
        wanted = [access.Permission(self.cluster.kinds.named(each), "", self.namespace, verb) for each in kinds]
        return access.missing(self.cluster, wanted)

    @property
    def named_namespace(self) -> str:
        """The existing namespace that the params or else the profile name, or an empty string."""
        return str(self.params.get("namespace") or self.site.namespace or "")

    @property
    def has_own_namespace(self) -> bool:
        return self.scenario.creates and not self.named_namespace

    @property
    def namespace(self) -> str:
        if self.has_own_namespace and not scenario_spec.of(self.dag):
            raise SetupError("Only a @scenario makes its own namespace. Use it, or give the DAG a param `namespace`.")
        return self.owner.namespace if self.has_own_namespace else self.named_namespace

    @property
    def manifest_folders(self) -> list[Path]:
        files = filter(None, (self.dag.fileloc, self.scenario.defined_in))
        return [*dict.fromkeys(Path(each).resolve().parent for each in files), paths.include() / "manifests"]

    def timeout_or(self, default: float) -> float:
        """Return the run's `timeout` param, or `default` if it is not set."""
        return float(self.params.get("timeout") or default)

    @property
    def is_on_openshift(self) -> bool:
        return any(map(self.served, openshift.KINDS))

    @cached_property
    def related_kinds(self) -> set[str]:
        """The kinds that the scenario declares or is seen to submit, as `Kind.group`."""
        names = [name for need in self.scenario.needs for name in need.split("|")]
        names += self.scenario.dependant_kinds or ()
        names += [name for spec in platforms.specs() for name in spec.companion_kinds]
        names += map(objects.group_kind, self._declared_objects)
        return {kind.group_kind for kind in map(self.cluster.kinds.served, set(names)) if kind}

    def dependants(self, ancestors: list[Object]) -> list[Object]:
        """Return the metadata of what `ancestors` own. It lists every kind unless `dependant_kinds` is declared."""
        return self.cluster.dependants(ancestors, self._kinds_to_search(ancestors))

    def own_objects(self, listed: Sequence[Object]) -> list[Object]:
        """Return those of the objects that the run created, and their dependants."""
        return leftovers.with_dependants(list(filter(self.owner.marked, listed)), listed)

    def gather_evidence(
        self, namespace: str, listed: Sequence[Object], *, every_event: bool = False, deleted: Sequence[Object] = ()
    ) -> Evidence:
        gathered = evidence.gather(self.cluster, namespace, listed, every_event=every_event, deleted=deleted)
        since = self.started - CLOCK_SKEW_SECONDS
        gathered.controllers = self.redactor.hide(evidence.controllers(self.cluster, self.scenario.controllers, since))
        if any("forbidden" in each.problem or _log_is_forbidden(each) for each in gathered.controllers):
            gathered.omissions.append(f"The operator's log is not applicable. {access.how_to_grant(CONTROLLER_RULES)}")
        return gathered

    def diagnose(self, seen: Sequence[Object], expected: str) -> tuple[list[str], Evidence]:
        """Return the likely causes of a failure, and the evidence. It concerns `seen` or what `expected` names."""
        namespace = next(filter(None, map(objects.namespace, seen)), self.namespace)
        stored = [each for each in seen if objects.uid(each) and each["kind"] != "Event"]
        kinds = self._kinds_to_search(stored) if namespace else None
        everything = self.cluster.list_all(namespace) if kinds is None else self.cluster.list_related(namespace, kinds)
        roots = [*stored, *(each for each in everything if self.owner.marked(each))]
        known = leftovers.with_dependants(roots, everything)
        suspects = diagnosis.suspects(known, stored, expected)
        there = set(map(objects.uid, everything))
        present = [each for each in suspects if objects.uid(each) in there]
        deleted = pod_history.pods_of_failed_jobs(self.cluster, stored, present)
        gathered = self.gather_evidence(namespace, suspects, deleted=deleted)
        restarted = diagnosis.controllers.find_restarts(self.cluster, gathered.controllers, self.started)
        causes = diagnosis.likely_causes(gathered, namespace, expected, restarted, platforms.diagnosis_rules())
        return causes or diagnosis.admission.find_status_mutators(self.cluster, stored, expected), gathered

    def _kinds_to_search(self, around: Sequence[Object]) -> set[str] | None:
        """Return the custom kinds among which to look for dependants, or None for all."""
        if self.scenario.dependant_kinds is None:
            return None
        return self.related_kinds | set(map(objects.group_kind, around))

    def _apply_profile(self, manifest: Object) -> Object:
        site = self.site
        if site.run_as_user is None and tailoring.pods_of(manifest) and self.is_on_openshift:
            site = site.model_copy(update={"run_as_user": "auto"})
        tailored = tailoring.tailored(site, manifest)
        self.redactor.learn(tailored, is_submitted=True)  # All that the run creates passes through here.
        return tailored

    @cached_property
    def _declared_objects(self) -> list[Object]:
        """What the tasks submit, as far as that is known without the cluster and other tasks."""
        found: list[Object] = []
        for task in self.tasks:
            with contextlib.suppress(NightrigError):
                found += [each.body for each in self.plan_of(task, Mode.OFFLINE).manifests]
        return found


def _log_is_forbidden(controller: evidence.Controller) -> bool:
    return any(log.text.startswith("(the log could not be read") and "forbidden" in log.text for log in controller.logs)
