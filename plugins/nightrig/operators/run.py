"""A DAG run as its tasks see it: the params, the cluster, the namespace and what it has made there."""

import contextlib
import functools
import time
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from airflow.sdk import DAG

from nightrig import paths
from nightrig.errors import NightrigError, SetupError
from nightrig.kube import access, diagnosis, evidence, objects, restarts
from nightrig.kube.cluster import Cluster
from nightrig.kube.evidence import Evidence
from nightrig.kube.objects import Object
from nightrig.kube.ownership import Owner
from nightrig.operators import connection, outline
from nightrig.profiles import tailoring

CONTROLLER_RULES = (
    access.rule("apps", "deployments", ["list"]),
    access.rule("", "pods", ["list"]),
    access.rule("", "pods/log", ["get"]),
)
_CLOCK_SKEW_SECONDS = 5


class Run:
    def __init__(self, dag: DAG, run_id: str, params: Mapping[str, Any], started: float | None = None) -> None:
        self.dag = dag
        self.params = dict(params)
        self.started = started or time.time()
        self.outline = outline.of(dag) or outline.Outline()
        self.site = self.outline.profile.settings
        self.owner = Owner(dag.dag_id, run_id, functools.partial(tailoring.tailored, self.site))
        self.assumed_apis: Mapping[str, str] | None = None  # Where there is no cluster to say what it serves.

    @classmethod
    def of(cls, context: Any) -> "Run":
        started = context["dag_run"].start_date
        return cls(context["dag"], context["run_id"], context["params"], started and started.timestamp())

    @property
    def conn_id(self) -> str:
        return str(self.params.get("kubernetes_conn_id", connection.DEFAULT_ID))

    @cached_property
    def cluster(self) -> Cluster:
        if not self.outline.cluster:
            raise SetupError("This task needs a cluster. Remove cluster=False from the scenario.")
        cluster = Cluster(connection.connector(self.conn_id))
        cluster.declared_secrets = self._declared_secrets
        return cluster

    def served(self, kind: str) -> str | None:
        return self.cluster.kinds.version_of(kind) if self.assumed_apis is None else self.assumed_apis.get(kind)

    @property
    def named_namespace(self) -> str:
        """A profile's holds even if the trigger form is left empty."""
        return str(self.params.get("namespace") or self.site.namespace or "")

    @property
    def has_own_namespace(self) -> bool:
        return self.outline.creates and not self.named_namespace

    @property
    def namespace(self) -> str:
        if self.has_own_namespace and not outline.of(self.dag):
            raise SetupError("Only a @scenario makes its own namespace. Use it, or give the DAG a param `namespace`.")
        return self.owner.namespace if self.has_own_namespace else self.named_namespace

    @property
    def manifest_folders(self) -> list[Path]:
        return [Path(self.dag.fileloc).resolve().parent, paths.include() / "manifests"]

    def seconds_for(self, own_timeout: float) -> float:
        return float(self.params.get("timeout") or own_timeout)

    def belongings(self, namespace: str) -> list[Object]:
        """The metadata of what the run made in a namespace, and of what controllers made for that."""
        surveyed = self.cluster.survey(namespace)
        made = [each for each in surveyed if self.owner.marked(each)]
        return list({objects.uid(each): each for each in (*made, *objects.descendants(made, surveyed))}.values())

    def evidence_on(self, namespace: str, surveyed: Sequence[Object], *, every_event: bool = False) -> Evidence:
        gathered = evidence.gather(self.cluster, namespace, surveyed, every_event=every_event)
        since = self.started - _CLOCK_SKEW_SECONDS
        controllers = [
            each.model_dump() for each in evidence.controllers(self.cluster, self.outline.controllers, since)
        ]
        hidden = evidence.hide(controllers, self.cluster.secret_values(namespace, surveyed)) if controllers else []
        gathered.controllers = [evidence.Controller.model_validate(each) for each in hidden]
        if any("forbidden" in each.problem or _log_is_forbidden(each) for each in gathered.controllers):
            gathered.omissions.append(f"The operator's log is not applicable. {access.how_to_grant(CONTROLLER_RULES)}")
        return gathered

    def diagnose(self, seen: Sequence[Object], sought: str) -> tuple[list[str], Evidence]:
        """The likely causes of a failure that concerns the objects `seen`, or those that `sought` names."""
        namespace = next(filter(None, map(objects.namespace, seen)), self.namespace)
        stored = [each for each in seen if objects.uid(each) and each["kind"] != "Event"]
        everything = self.cluster.survey(namespace)
        roots = [*stored, *(each for each in everything if self.owner.marked(each))]
        known = {objects.uid(each): each for each in (*roots, *objects.descendants(roots, everything))}
        gathered = self.evidence_on(namespace, diagnosis.suspects(list(known.values()), stored, sought))
        restarted = restarts.causes(self.cluster, gathered.controllers, self.started)
        return diagnosis.likely_causes(gathered, namespace, sought, restarted), gathered

    def _declared_secrets(self) -> list[Object]:
        found: list[Object] = []
        for task in self.dag.tasks:
            with contextlib.suppress(NightrigError):
                manifests = task.manifests(self, online=False) if hasattr(task, "manifests") else []
                found += [each.body for each in manifests if each.body["kind"] == "Secret"]
        return found


def _log_is_forbidden(controller: evidence.Controller) -> bool:
    return any(log.text.startswith("(the log could not be read") and "forbidden" in log.text for log in controller.logs)
