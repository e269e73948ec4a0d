"""The platforms under test. Each is a package in this folder, and none imports Airflow.

A package has `spec.py`, which defines `SPEC`; `manifests.py`, which builds what its scenario submits; and `checks.py`,
which judges what comes back. The rest of nightrig learns about a platform from `specs()`. One that queues jobs has
`times.py` too, which defines `ADMISSION`.
"""

import functools
import importlib
import importlib.util
import pkgutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from nightrig.kube.api.cluster import Cluster
from nightrig.kube.diagnosis.findings import PlatformRules
from nightrig.kube.objects import Object

READ = ("get", "list", "watch")
MANAGE = ("create", *READ, "patch", "delete")
# A manifest with this annotation set to "true" does not get a profile's Kueue labels.
OUTSIDE_QUEUE = "nightrig.io/outside-queue"


class RbacRule(NamedTuple):
    """A rule of the files in include/rbac, which `make rbac` writes."""

    group: str
    resources: Sequence[str]
    verbs: Sequence[str]
    reason: str = ""
    cluster_role_only: bool = False  # The smaller Role goes without it.


@dataclass(frozen=True, kw_only=True)
class PlatformSpec:
    """The declaration of a platform. Kinds are written `Kind.group`."""

    name: str
    addon: str = ""  # The sandbox add-on that installs it.
    rbac: Sequence[RbacRule] = ()
    diagnosis: PlatformRules = field(default_factory=PlatformRules)

    # Its bundled scenario: the DAG id, whether it runs without being named, and arguments of `@scenario`.
    scenario: str = ""
    is_default: bool = False
    checks: Mapping[str, str] = field(default_factory=dict)
    needs: Sequence[str] = ()
    dependant_kinds: Sequence[str] = ()
    controllers: Mapping[str, str] = field(default_factory=dict)
    namespace_labels: Mapping[str, str] = field(default_factory=dict)
    # The params that `nightrig run --all` gives it on the sandbox, and the stand-in images that no add-on brings.
    sandbox_params: Mapping[str, Any] = field(default_factory=dict)
    sandbox_images: Sequence[str] = ()

    # The rest applies to every scenario, bundled or not.
    cluster_scoped_kinds: Sequence[str] = ()
    companion_kinds: Sequence[str] = ()  # Those that it creates for any job. They belong in the evidence.
    # By kind, the image fields outside pod templates, such as `spec.trainer.image`. A profile's mirror covers them.
    image_fields: Mapping[str, Sequence[str]] = field(default_factory=dict)
    # By kind, the lists of variables outside pod templates, such as `spec.trainer.env`. They get a profile's `env`.
    env_fields: Mapping[str, Sequence[str]] = field(default_factory=dict)
    # By kind, what `nightrig manifests` says about images that no manifest names.
    image_notes: Mapping[str, str] = field(default_factory=dict)
    # A kind with several APIs, and the one that `nightrig manifests` assumes. `--ADDON-api` chooses another.
    assumed_api: tuple[str, str] | None = None
    # Returns the kinds inside a manifest that its author must be allowed to create as well.
    wrapped_kinds: Callable[[Object], Iterable[str]] = lambda manifest: ()
    # The labels whose value in a profile names an object, each with that object's kind.
    label_references: Mapping[str, str] = field(default_factory=dict)
    # Takes the cluster, a profile's labels and the named namespace, if any. Returns why no job could start.
    label_problems: Callable[[Cluster, Mapping[str, str], str], Iterable[str]] = lambda cluster, labels, namespace: ()

    @property
    def scenario_arguments(self) -> dict[str, Any]:
        """The keyword arguments for `@scenario`. The DAG of a scenario that is not a default starts paused."""
        names = ("checks", "needs", "dependant_kinds", "controllers", "namespace_labels")
        paused = {} if self.is_default else {"is_paused_upon_creation": True}
        return {name: getattr(self, name) for name in names} | paused


@functools.cache
def specs() -> tuple[PlatformSpec, ...]:
    """Return the declarations of all platforms, ordered by package name."""
    return tuple(importlib.import_module(f"{name}.spec").SPEC for name in _packages())


def admission_conditions() -> dict[str, str]:
    """Return, by kind, the condition that says that a queue has admitted the object or its owner."""
    names = filter(importlib.util.find_spec, (f"{name}.times" for name in _packages()))
    return {kind: condition for name in names for kind, condition in importlib.import_module(name).ADMISSION.items()}


def diagnosis_rules() -> list[PlatformRules]:
    return [spec.diagnosis for spec in specs()]


def _packages() -> list[str]:
    return [f"{__name__}.{each.name}" for each in pkgutil.iter_modules(__path__) if each.ispkg]
