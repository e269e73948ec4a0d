"""The labels with which a run marks the objects that it creates."""

import hashlib
import re
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from nightrig.errors import SetupError
from nightrig.kube import last_lines, objects
from nightrig.kube.api.cluster import Cluster
from nightrig.kube.objects import Object
from nightrig.settings import Settings

DAG_LABEL = "nightrig.io/dag"
RUN_LABEL = "nightrig.io/run"
EXPIRY_LABEL = "nightrig.io/expires"
DEPLOYMENT_LABEL = "nightrig.io/deployment"
RUN_ANNOTATION = "nightrig.io/run-id"  # `DAG_ID/RUN_ID`, by which the janitor asks Airflow whether the run is over.
UNNAMED_DEPLOYMENT = "default"


@dataclass(frozen=True)
class Owner:
    """One run of one DAG. Every object that it creates passes through `mark`."""

    dag_id: str
    run_id: str
    apply_profile: Callable[[Object], Object] = field(default=dict, compare=False)

    @property
    def key(self) -> str:
        """The run's label value. Its id is too long for one, and has characters that a label may not."""
        return digest(self.dag_id, self.run_id, Settings().deployment)

    @property
    def suffix(self) -> str:
        """A suffix for names that must be unique beyond the namespace."""
        return self.key[:6]

    @property
    def selector(self) -> str:
        return f"{RUN_LABEL}={self.key}"

    @property
    def namespace(self) -> str:
        """The namespace that the run makes for itself, unless it is given one."""
        stem = re.sub(r"[^a-z0-9]+", "-", f"nightrig-{self.dag_id.lower()}")[:50].rstrip("-")
        return f"{stem}-{self.key}"

    def marks(self) -> Object:
        """Return the run's labels and annotation, as metadata."""
        labels = {
            DAG_LABEL: re.sub(r"[^A-Za-z0-9_.-]", "-", self.dag_id)[:63].strip("_.-"),
            RUN_LABEL: self.key,
            DEPLOYMENT_LABEL: deployment_label(),
            EXPIRY_LABEL: str(int(time.time() + Settings().expiry.total_seconds())),
        }
        return {"labels": labels, "annotations": {RUN_ANNOTATION: f"{self.dag_id}/{self.run_id}"}}

    def mark(self, obj: Object) -> Object:
        """Return the object as it is submitted: with the profile applied, and the run's labels and annotation."""
        obj = last_lines.with_last_lines(self.apply_profile(obj))
        merged = {key: {**(obj["metadata"].get(key) or {}), **added} for key, added in self.marks().items()}
        return {**obj, "metadata": {**obj["metadata"], **merged}}

    def marked(self, obj: Object) -> bool:
        return bool(objects.get_in(obj, "metadata", "labels", RUN_LABEL) == self.key)

    def require_owned(self, cluster: Cluster, obj: Object, action: str = "change or delete") -> None:
        """Raise unless the run created the object, one of its owners, or its namespace."""
        if objects.namespace(obj) != self.namespace and not self._created(cluster, obj, depth=10):
            raise SetupError(
                f"{objects.title(obj)} was not created by this run, so nightrig will not {action} it. "
                "Create the object with an ApplyOperator."
            )

    def _created(self, cluster: Cluster, obj: Object, depth: int) -> bool:
        if self.marked(obj):
            return True
        if depth == 0:
            return False
        for reference in objects.owners(obj):
            owner = cluster.get(cluster.kinds.of(reference), objects.namespace(obj), reference["name"])
            if owner and objects.uid(owner) == reference["uid"] and self._created(cluster, owner, depth - 1):
                return True
        return False


def deployment_label() -> str:
    name = Settings().deployment or UNNAMED_DEPLOYMENT
    return name if re.fullmatch(r"[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?", name, re.ASCII) else digest(name)


def digest(*parts: object) -> str:
    return hashlib.sha256("\0".join(map(str, parts)).encode()).hexdigest()[:10]
