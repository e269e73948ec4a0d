"""The flags that set `Settings`. `nightrig simulate` takes all of them, and a sweep's `args` takes the policy flags."""

import argparse
import shlex
from typing import Any, NoReturn

from nightrig.errors import SetupError
from nightrig.simulator.policies import POLICIES
from nightrig.simulator.settings import Settings


def add_policy_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("policies", "Each takes a weight. The highest weighted sum of scores wins.")
    for name, policy in POLICIES.items():
        group.add_argument(f"-{name}", type=int, default=0, metavar="W", help=policy.summary)
    gpu_sel_help = (
        "a shared pod's GPU: best (the fullest), worst or random. "
        "If FGD, LeastWaste or DotProd weighs most, it chooses instead, unless -dimext is merge"
    )
    _add(group, "gpu_sel", "-gpusel --gpu-sel-method", "M", gpu_sel_help)
    _add(group, "dim_ext", "-dimext --dim-ext-method", "M", "how DotProd sees GPUs: merge, share, divide or extend")
    _add(group, "norm", "-norm --norm-method", "M", "what DotProd divides amounts by: max, node or pod")

    group = parser.add_argument_group("typical pods", "The commonest pod shapes, which define fragmentation.")
    _add(group, "typical_cpu_pods", "--is-involved-cpu-pods", "BOOL", "count CPU-only pods")
    _add(group, "popularity_threshold", "--pod-popularity-threshold", "PERCENT", "the share of pods that they cover")
    _add(group, "increase_step", "--pod-increase-step", "N", "take shapes this many at a time")
    _add(group, "gpu_weight", "--gpu-res-weight", "W", "a pod's extra weight for each whole GPU")


def add_run_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("arrivals")
    _add(group, "shuffle", "--shuffle-pod", "BOOL", "shuffle the pods")
    tune_help = "copy or drop pods until they ask for this multiple of the cluster's GPUs"
    _add(group, "tune", "-tune --workload-tuning-ratio", "RATIO", tune_help)
    _add(group, "seed", "-tuneseed --workload-tuning-seed", "SEED", "the seed of all draws")

    group = parser.add_argument_group("afterwards")
    _add(group, "inflation", "--workload-inflation-ratio", "RATIO", "try this multiple of the pods, as a what-if")
    seed_help = "a separate seed for inflation; the default continues the run's draws"
    _add(group, "inflation_seed", "-seed --workload-inflation-seed", "SEED", seed_help)
    deschedule_help = (
        "evict pods and place them again. cosSim: on nodes out of CPU, the pod least like what is free; "
        "fragOnePod, fragMultiPod: the pod that fragments its node most; fragRepeated: as many such pods as help"
    )
    _add(group, "deschedule", "-p --deschedule-policy", "NAME", deschedule_help)
    _add(group, "deschedule_ratio", "-r --deschedule-ratio", "RATIO", "the share of pods to evict at most")


def to_settings(args: argparse.Namespace) -> Settings:
    """Return the settings that parsed flags give."""
    weights = {name: getattr(args, name) for name in POLICIES if getattr(args, name)}
    return Settings(weights=weights, **{key: value for key, value in vars(args).items() if hasattr(Settings, key)})


def parse_policy(flags: str) -> Settings:
    """Return the settings for a text such as `-FGD 700 -BestFit 300`."""
    parser = _Parser(add_help=False, allow_abbrev=False)
    add_policy_flags(parser)
    try:
        words = shlex.split(flags)
    except ValueError:
        parser.error("a quote is never closed")
    return to_settings(parser.parse_args(words))


def _add(group: argparse._ArgumentGroup, setting: str, flags: str, metavar: str, text: str) -> None:
    """Add the flags of a field of `Settings`, with its type and default."""
    default = getattr(Settings, setting)
    parse: Any = {bool: _boolean, int: int, float: float}.get(Settings.__annotations__[setting], str)
    text += "" if default is None else f" (default: {str(default).lower()})"
    group.add_argument(*flags.split(), dest=setting, type=parse, default=default, metavar=metavar, help=text)


def _boolean(text: str) -> bool:
    if text.lower() not in ("true", "false"):
        raise argparse.ArgumentTypeError(f"{text!r} is neither true nor false")
    return text.lower() == "true"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        policies = ", ".join(f"-{name}" for name in POLICIES)
        raise SetupError(f"{message}; args takes {policies}, -gpusel, -dimext, -norm and the flags for typical pods")
