"""The settings of a run, and their validation."""

import difflib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from nightrig.errors import SetupError
from nightrig.simulator.policies import POLICIES

DEFAULT_SEED = 233
MAX_WEIGHT = 1_000_000
DIM_EXTS = ("merge", "share", "divide", "extend")
NORMS = ("max", "node", "pod")
DEVICE_RULES = ("best", "worst", "random")
DESCHEDULERS = ("cosSim", "fragOnePod", "fragMultiPod", "fragRepeated")

_DEVICE_CHOOSERS = {policy.plugin: name for name, policy in POLICIES.items() if policy.chooses_device}
_RANGES: dict[str, tuple[float, float]] = {
    "seed": (-(2**63), 2**63 - 1),
    "inflation_seed": (-(2**63), 2**63 - 1),
    "tune": (-1000, 1000),
    "inflation": (-1000, 1000),
    "deschedule_ratio": (0, 1),
    "popularity_threshold": (-100, 100),
    "increase_step": (-(10**6), 10**6),
    "gpu_weight": (-(10**6), 10**6),
}
_WHOLE_NUMBERS = ("seed", "inflation_seed", "increase_step")


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The settings of one run. The defaults are those of `nightrig simulate`."""

    weights: Mapping[str, int] = field(default_factory=dict)
    gpu_sel: str = "best"
    policy_overrides_gpu_sel: bool = True  # True for flags. A scheduler config's `gpuSelMethod` is never overridden.
    dim_ext: str = "share"
    norm: str = "max"

    seed: int = DEFAULT_SEED
    shuffle: bool = False
    tune: float = 0

    typical_cpu_pods: bool = True
    popularity_threshold: int = 95
    increase_step: int = 1
    gpu_weight: float = 0

    inflation: float = 1
    inflation_seed: int = DEFAULT_SEED
    deschedule: str | None = None
    deschedule_ratio: float = 0.0

    def __post_init__(self) -> None:
        for name, weight in self.weights.items():
            check_choice("policy", name, POLICIES)
            _check_number(f"the weight of {name}", weight, 0, MAX_WEIGHT, whole=True)
        for name, (least, most) in _RANGES.items():
            _check_number(name.replace("_", " "), getattr(self, name), least, most, whole=name in _WHOLE_NUMBERS)
        for name in ("shuffle", "typical_cpu_pods"):
            if not isinstance(getattr(self, name), bool):
                raise SetupError(f"{name.replace('_', ' ')} is {getattr(self, name)!r:.100}; give true or false")
        check_choice("-dimext method", self.dim_ext, DIM_EXTS)
        check_choice("-norm method", self.norm, NORMS)
        if self.deschedule is not None:
            check_choice("descheduling policy", self.deschedule, DESCHEDULERS)
        self._check_device_rule()

    @property
    def enabled(self) -> dict[str, int]:
        """The policies that have a weight, in their fixed order."""
        return {name: self.weights[name] for name in POLICIES if self.weights.get(name, 0) > 0}

    @property
    def device_rule(self) -> str:
        """How a shared pod's GPU is chosen. A heaviest policy with its own choice overrides `gpu_sel`."""
        heaviest = max(self.enabled, key=self.weights.__getitem__, default=None)
        overrides = self.policy_overrides_gpu_sel and self.dim_ext != "merge"
        if overrides and heaviest and POLICIES[heaviest].chooses_device:
            return POLICIES[heaviest].plugin
        return self.gpu_sel

    def _check_device_rule(self) -> None:
        rule = self.device_rule
        check_choice("-gpusel method", rule, [*DEVICE_RULES, *_DEVICE_CHOOSERS])
        if (policy := _DEVICE_CHOOSERS.get(rule)) and policy not in self.enabled:
            raise SetupError(f"-gpusel {rule} needs its policy; add -{policy} 1000, or use -gpusel best")
        if policy == "DotProd" and self.dim_ext == "merge":
            raise SetupError(f"-gpusel {rule} names no device with -dimext merge; use -dimext share or -gpusel best")


def check_choice(what: str, value: object, choices: Collection[str]) -> None:
    """Raise an error that suggests the closest choice, unless the value is one of them."""
    if isinstance(value, str) and value in choices:
        return
    by_lower_case = {choice.lower(): choice for choice in choices}
    close = difflib.get_close_matches(str(value)[:100].lower(), by_lower_case, n=1)
    guess = f" (did you mean {by_lower_case[close[0]]}?)" if close else ""
    raise SetupError(f"unknown {what} {value!r:.100}{guess}; choose from {', '.join(choices)}")


def _check_number(what: str, value: object, least: float, most: float, *, whole: bool) -> None:
    if isinstance(value, bool) or not isinstance(value, int | float) or not least <= value <= most:
        raise SetupError(f"{what} is {value!r:.100}; give a number from {least:,} to {most:,}")
    if whole and not isinstance(value, int):
        raise SetupError(f"{what} is {value!r}; give a whole number")
