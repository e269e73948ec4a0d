"""`nightrig run`: scenarios to their end, with no server."""

import argparse
import functools
import json
from pathlib import Path
from typing import Any, NoReturn

from nightrig import paths
from nightrig.cli import clusters, job_summary
from nightrig.errors import SetupError, did_you_mean
from nightrig.runner.batch import Batch
from nightrig.sandbox import parse_addon
from nightrig.sandbox.addons.registry import one_each


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Exit code: 0 passed, 1 a check failed, 2 bad input or set-up."
    parser.add_argument("scenarios", nargs="*", metavar="DAG_ID|FILE", help=f"default: all of {', '.join(_bundled())}")
    parser.add_argument("--conf", default="{}", metavar="JSON", help="""params, such as '{"timeout": 60}'""")
    parser.add_argument("--kubeconfig", type=Path, metavar="FILE", help="use this cluster, not the sandbox")
    parser.add_argument(
        "--context", default="", metavar="NAME", help="the kubeconfig's context, if not its current one"
    )
    parser.add_argument(
        "--with",
        dest="addons",
        action="append",
        default=[],
        metavar="ADDON",
        help="an operator to install, on the sandbox or on a throwaway cluster given by --kubeconfig: "
        "NAME, NAME@VERSION for a release, NAME=PATH for a checkout (repeatable)",
    )
    parser.add_argument("--out", type=Path, default=Path("out"), metavar="DIR", help="for the reports (default: out)")
    parser.add_argument("--verbose", action="store_true", help="show Airflow's log too")


def execute(args: argparse.Namespace) -> int:
    files = list(dict.fromkeys(map(_file, args.scenarios or _bundled())))
    conf, addons = _conf(args.conf), one_each(map(parse_addon, args.addons))
    if args.context and not args.kubeconfig:
        raise SetupError("--context names a context of a kubeconfig. Add --kubeconfig FILE.")
    batch = Batch(files, conf, args.out, verbose=args.verbose)
    if args.kubeconfig:
        code = batch.run(functools.partial(clusters.own, args.kubeconfig.expanduser(), args.context, addons))
    else:
        code = batch.run(functools.partial(clusters.sandboxed, addons))
    job_summary.append(batch.records)
    return code


def _bundled() -> list[str]:
    return sorted(file.stem for file in paths.dags().glob("*.py"))


def _file(name: str) -> Path:
    if name in _bundled():
        return paths.dags() / f"{name}.py"
    if Path(name).is_file():
        return Path(name).resolve()
    if "/" in name or name.endswith(".py"):
        raise SetupError(f"There is no file {name}. Give the path of a Python file that defines a scenario.")
    raise SetupError(
        f"There is no scenario {name!r}.{did_you_mean(name, _bundled())} There are: {', '.join(_bundled())}."
    )


def _conf(text: str) -> dict[str, Any]:
    def refuse(word: str) -> NoReturn:
        raise ValueError(f"{word} is not a JSON number")

    cure = """Write an object in single quotes, such as --conf '{"timeout": 60}'."""
    try:
        conf = json.loads(text, parse_constant=refuse)
    except (ValueError, RecursionError) as error:
        raise SetupError(f"--conf is not valid JSON: {error}. {cure}") from None
    if not isinstance(conf, dict):
        raise SetupError(f"--conf is not a JSON object. {cure}")
    return conf
