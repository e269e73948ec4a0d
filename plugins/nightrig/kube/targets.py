"""What a task acts on: one object by name, or a selection of one kind."""

from dataclasses import dataclass

from nightrig.kube import objects
from nightrig.kube.api.kinds import Kind
from nightrig.kube.objects import Object


@dataclass(frozen=True)
class Target:
    """`uids`, if any, narrow it to those very objects, so that a namesake is never taken for one of them."""

    kind: Kind
    namespace: str = ""
    name: str = ""
    labels: str = ""
    fields: str = ""
    uids: tuple[str, ...] = ()
    known_at: str = ""  # A resourceVersion at which the named object existed.

    @classmethod
    def of(cls, kind: Kind, obj: Object, default_namespace: str = "") -> "Target":
        return cls(
            kind,
            namespace=objects.namespace(obj) or default_namespace,
            name=objects.name(obj),
            uids=(objects.uid(obj),) if objects.uid(obj) else (),
            known_at=objects.version(obj),
        )

    @property
    def path(self) -> str:
        return self.kind.path(self.namespace)

    @property
    def query(self) -> dict[str, str]:
        fields = [f"metadata.name={self.name}" if self.name else "", self.fields]
        return {"labelSelector": self.labels, "fieldSelector": ",".join(filter(None, fields))}

    def includes(self, obj: Object) -> bool:
        return not self.uids or objects.uid(obj) in self.uids

    def __str__(self) -> str:
        if self.name:
            return f"{self.kind.name}/{self.name}"
        return f"{self.kind.plural} with {self.labels}" if self.labels else self.kind.plural
