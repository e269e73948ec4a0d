"""The flags that decide where pods go. `nightrig simulate` and a sweep's policies share them."""

import argparse
import shlex
from typing import NoReturn

from nightrig.errors import SetupError
from nightrig.simulator.policies import POLICIES
from nightrig.simulator.settings import Settings

_DEFAULTS = Settings()


def add_policy_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("policies", "Each takes a weight. The highest weighted sum of scores wins.")
    for name, policy in POLICIES.items():
        group.add_argument(f"-{name}", type=int, default=0, metavar="W", help=policy.summary)
    group.add_argument(
        "-gpusel",
        "--gpu-sel-method",
        default=_DEFAULTS.gpu_sel,
        metavar="M",
        help="a shared pod's GPU: best (the fullest; default), worst or random. "
        "If FGD, LeastWaste or DotProd weighs most, it chooses instead, unless -dimext is merge",
    )
    group.add_argument(
        "-dimext",
        "--dim-ext-method",
        default=_DEFAULTS.dim_ext,
        metavar="M",
        help="how DotProd sees a node's GPUs: merge, share (default), divide or extend",
    )
    group.add_argument(
        "-norm",
        "--norm-method",
        default=_DEFAULTS.norm,
        metavar="M",
        help="what DotProd divides amounts by: max (default), node or pod",
    )
    group = parser.add_argument_group("typical pods", "The commonest pod shapes, which define fragmentation.")
    group.add_argument(
        "--is-involved-cpu-pods",
        type=boolean,
        default=_DEFAULTS.typical_cpu_pods,
        metavar="BOOL",
        help="count CPU-only pods (default: true)",
    )
    group.add_argument(
        "--pod-popularity-threshold",
        type=int,
        default=_DEFAULTS.popularity_threshold,
        metavar="PERCENT",
        help="take shapes until they cover this share of the pods (default: %(default)s)",
    )
    group.add_argument(
        "--pod-increase-step",
        type=int,
        default=_DEFAULTS.increase_step,
        metavar="N",
        help="take them this many at a time (default: %(default)s)",
    )
    group.add_argument(
        "--gpu-res-weight",
        type=float,
        default=_DEFAULTS.gpu_weight,
        metavar="W",
        help="a pod's extra weight for each whole GPU (default: %(default)s)",
    )


def policy_settings(args: argparse.Namespace) -> Settings:
    return Settings(
        weights={name: getattr(args, name) for name in POLICIES if getattr(args, name)},
        gpu_sel=args.gpu_sel_method,
        dim_ext=args.dim_ext_method,
        norm=args.norm_method,
        typical_cpu_pods=args.is_involved_cpu_pods,
        popularity_threshold=args.pod_popularity_threshold,
        increase_step=args.pod_increase_step,
        gpu_weight=args.gpu_res_weight,
    )


def parse_policy(flags: str) -> Settings:
    """The settings that a text such as `-FGD 700 -BestFit 300` stands for."""
    parser = _Parser(add_help=False, allow_abbrev=False)
    add_policy_flags(parser)
    try:
        words = shlex.split(flags)
    except ValueError:
        parser.error("a quote is never closed")
    return policy_settings(parser.parse_args(words))


def boolean(text: str) -> bool:
    if text.lower() not in ("true", "false"):
        raise argparse.ArgumentTypeError(f"{text!r} is neither true nor false")
    return text.lower() == "true"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        policies = ", ".join(f"-{name}" for name in POLICIES)
        raise SetupError(f"{message}; args takes {policies}, -gpusel, -dimext, -norm and the flags for typical pods")
