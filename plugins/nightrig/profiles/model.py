"""The settings of a cluster's profile."""

import re
from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, FiniteFloat, model_validator

from nightrig import platforms
from nightrig.kube.objects import DOCKER_HUB

DEFAULT_NAME = "default"  # The cluster of the DAGs that have no suffix.
DEFAULT_CONNECTION = "nightrig"
# The bundled scenarios that need a cluster, and those of them that run without being named.
SCENARIOS = tuple(sorted(spec.scenario for spec in platforms.specs() if spec.scenario))
DEFAULT_SCENARIOS = tuple(sorted(spec.scenario for spec in platforms.specs() if spec.is_default))
JANITOR, SWEEP = "janitor", "simulator_sweep"  # The bundled DAGs that test no platform.

_WORD = r"[A-Za-z0-9]([A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?"
_DOMAIN = r"[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?"


def _matching(pattern: str, fix: str) -> AfterValidator:
    def check(value: str) -> str:
        if not re.fullmatch(pattern, value):
            raise ValueError(fix)
        return value

    return AfterValidator(check)


def _without_credentials(url: str) -> str:
    """Validate a URL. It avoids urlsplit, whose errors would quote a password."""
    if re.search(r"[@?]", url):
        raise ValueError("It must hold no credentials, since manifests and reports show it. Put it in `secret`.")
    if not re.fullmatch(r"https?://([\w.-]+|\[[0-9a-fA-F:]+\])(:\d+)?(/\S*)?", url, re.ASCII):
        raise ValueError("Give an address that starts with https:// or http://.")
    return url


def _user(value: Any) -> Any:
    if isinstance(value, str) and value.lower() == "auto":
        return "auto"
    if isinstance(value, str) and re.fullmatch(r"[0-9]{1,10}", value):
        value = int(value)
    if value is not None and not (type(value) is int and 0 < value < 2**31):
        raise ValueError("Give a user ID from 1 to 2147483647, or auto to leave the user to the cluster.")
    return value


def _not_reserved(key: str) -> str:
    if key.startswith("nightrig.io/"):
        raise ValueError("Names under nightrig.io/ are nightrig's own. Choose another.")
    return key


_Name = Annotated[str, _matching(_DOMAIN, "Give the name of an object: lower-case letters, digits, '-' and '.'.")]
_Namespace = Annotated[str, _matching(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?", "Use lower-case letters, digits and '-'.")]
_Key = Annotated[str, _matching(f"({_DOMAIN}/)?{_WORD}", "Write a key like team or example.com/team.")]
_UserKey = Annotated[_Key, AfterValidator(_not_reserved)]
_Value = Annotated[str, _matching(f"({_WORD})?", "A label's value has up to 63 letters, digits, '-', '_' and '.'.")]
_Image = Annotated[str, _matching(r"[A-Za-z0-9][\w.:/@-]*", "Give an image's name, such as python:3.12-slim.")]
_Registry = Annotated[
    str,
    _matching(r"(?!.*://)[A-Za-z0-9][\w.:/-]*", "Give a host and perhaps a path, without https://."),
    AfterValidator(lambda text: text.rstrip("/")),
]
_Source = Annotated[
    str,
    _matching(r"\*|localhost|[a-z0-9-]+([.:][a-z0-9-]+)+", "Give a registry's host name, or '*' for all others."),
    AfterValidator(lambda host: DOCKER_HUB if host.endswith(f".{DOCKER_HUB}") else host),
]
_Url = Annotated[str, AfterValidator(_without_credentials)]
_Variable = Annotated[str, _matching(r"[A-Za-z_]\w*", "A variable's name has letters, digits and '_'.")]
_OneOrMore = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)


class _Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _empty_means_unset(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return {key: value for key, value in given.items() if value is not None or key not in cls.model_fields}


class Toleration(_Section):
    key: _Key | None = None
    operator: Literal["Equal", "Exists"] | None = None
    value: _Value | None = None
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"] | None = None
    tolerationSeconds: int | None = None


class PackageIndex(_Section):
    url: _Url | None = None
    proxy: _Url | None = None
    ca: str | None = None  # A path in the file, and the certificates themselves once it is read.
    secret: _Name | None = None


class Budget(_Section):
    min: FiniteFloat | None = None
    max: FiniteFloat | None = None

    @model_validator(mode="wrap")
    @classmethod
    def _require_a_range(cls, given: Any, handler: Callable[[Any], Self]) -> Self:
        budget = handler(given) if isinstance(given, dict | cls) else None
        if budget is None or (budget.min is None and budget.max is None):
            raise ValueError("Give max, min or both, as in {max: 60}, in the measurement's own unit.")
        if budget.min is not None and budget.max is not None and budget.min > budget.max:
            raise ValueError("Its min is above its max, so no run could pass. Swap them.")
        return budget


class Settings(_Section):
    connection: Annotated[str, _matching(r"[\w.-]+", "Give the id of an Airflow connection.")] = DEFAULT_CONNECTION
    schedule: Annotated[str | None, BeforeValidator(lambda value: "off" if value is False else value)] = None
    scenarios: Annotated[list[str], _OneOrMore] = list(DEFAULT_SCENARIOS)
    own_scenarios: Annotated[list[str], _OneOrMore] = []
    params: dict[str, dict[str, Any]] = {}
    budgets: dict[str, dict[Annotated[str, Field(min_length=1)], Budget]] = {}  # By scenario and measurement.
    timeout: Annotated[float, Field(gt=0, le=24 * 3600)] | None = None
    keep: Literal["never", "on_failure"] | None = None

    namespace: _Namespace | None = None
    namespace_labels: dict[_UserKey, _Value] = {}
    registry_mirror: Annotated[
        dict[_Source, _Registry], BeforeValidator(lambda value: {"*": value} if isinstance(value, str) else value)
    ] = {}
    images: dict[_Image, _Image] = {}
    pull_secrets: Annotated[list[_Name], _OneOrMore] = []
    service_account: _Name | None = None
    node_selector: dict[_Key, _Value] = {}
    tolerations: list[Toleration] = []
    priority_class: _Name | None = None
    run_as_user: Annotated[int | Literal["auto"] | None, BeforeValidator(_user)] = None
    labels: dict[_UserKey, _Value] = {}
    annotations: dict[_UserKey, str] = {}
    env: dict[_Variable, str] = {}
    package_index: PackageIndex | None = None

    @model_validator(mode="after")
    def _refuse_labels_for_a_named_namespace(self) -> Self:
        if self.namespace and self.namespace_labels:
            raise ValueError("nightrig does not label a namespace that you name. Remove namespace_labels.")
        return self


class Profile(BaseModel):
    """One cluster. With a `problem`, its DAGs exist only to report it."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    name: str = DEFAULT_NAME
    place: str = ""
    settings: Settings = Field(default_factory=Settings)
    problem: str = ""

    def dag_id(self, scenario: str) -> str:
        return scenario if self.name == DEFAULT_NAME else f"{scenario}__{self.name}"

    def budgets_of(self, dag_id: str) -> dict[str, Budget]:
        return next((each for name, each in self.settings.budgets.items() if self.dag_id(name) == dag_id), {})

    def runs(self, scenario: str) -> bool:
        """Return whether the cluster gets a scenario's DAG. `default` gets each one unless its `scenarios` omit it."""
        listed = [*self.settings.scenarios, *self.settings.own_scenarios]
        if scenario == JANITOR and listed:
            return True
        is_excluded = "scenarios" in self.settings.model_fields_set and scenario in (*SCENARIOS, JANITOR)
        return scenario in listed or (self.name == DEFAULT_NAME and not is_excluded)
