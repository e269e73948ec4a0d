"""What `run`, `doctor` and `manifests` share: which scenarios, with which params, under which profile."""

import argparse
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from nightrig import paths, platforms
from nightrig.errors import SetupError, did_you_mean
from nightrig.profiles import reading
from nightrig.profiles.model import DEFAULT_CONNECTION, DEFAULT_SCENARIOS, JANITOR, SCENARIOS, SWEEP, Profile
from nightrig.runner.messages import Source
from nightrig.settings import Settings

_RENAMED_CONNECTION = "nightrig_profile"  # Under `run`, the default name means the sandbox or --kubeconfig.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--all", action="store_true", help="every bundled scenario, including the opt-in ones")
    parser.add_argument("--conf", default="{}", metavar="JSON", help="""params, such as '{"timeout": 60}'""")
    parser.add_argument("--profile", metavar="NAME", help="use this cluster's settings, scenarios and connection")
    parser.add_argument(
        "--profiles",
        type=Path,
        metavar="FILE",
        help="the profiles (default: NIGHTRIG_PROFILES); without --profile, it means every cluster in the file",
    )


def add_cluster_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--kubeconfig", type=Path, metavar="FILE", help="use this cluster, not the sandbox")
    parser.add_argument(
        "--context", default="", metavar="NAME", help="the kubeconfig's context, if not its current one"
    )


def scenarios() -> list[str]:
    """Return the scenarios that run when none is named."""
    return [*DEFAULT_SCENARIOS, SWEEP]


def sources(names: Sequence[str], args: argparse.Namespace) -> list[Source]:
    """Return each DAG file to run with its profile, from the names on the command line or else the defaults."""
    file = args.profiles or Settings().profiles
    if args.profile:
        profiles = [_profile(args.profile, file)]
    else:
        profiles = reading.read(args.profiles.expanduser().absolute()) if args.profiles else []
    found: list[Source] = []
    for name in [*SCENARIOS, *names] if args.all else names:
        scenario, _, cluster = name.partition("__")
        if cluster and scenario in paths.dag_names() and not Path(name).is_file():
            found.append(Source(file=_file(scenario), profile=_profile(cluster, file)))
        else:
            found += [Source(file=_file(name), profile=each) for each in profiles or [Profile()]]
    if args.all or not names:
        for profile in profiles or [Profile()]:
            listed = [each for each in profile.settings.scenarios if each != JANITOR] if profiles else scenarios()
            found += [Source(file=_file(name), profile=profile) for name in listed]
    if not found:
        raise SetupError("The profile lists no bundled scenario. Name a scenario, or the file of your own.")
    return list({(each.file, each.profile.name): each for each in found}.values())


def require_valid_profiles(chosen: Sequence[Source]) -> None:
    if problems := dict.fromkeys(each.profile.problem for each in chosen if each.profile.problem):
        raise SetupError("\n".join(problems))


def validate_cluster_arguments(chosen: Sequence[Source], args: argparse.Namespace) -> None:
    if args.context and not args.kubeconfig:
        raise SetupError("--context names a context of a kubeconfig. Add --kubeconfig FILE.")
    if args.kubeconfig and len(names := sorted({each.profile.name for each in chosen})) > 1:
        raise SetupError(f"--kubeconfig is one cluster, but the profiles are {', '.join(names)}. Add --profile NAME.")


def with_connection(source: Source, args: argparse.Namespace) -> Source:
    """Return the source with a connection that works without the user's Airflow database."""
    profile = source.profile
    connection = profile.settings.connection
    variable = f"AIRFLOW_CONN_{connection.upper()}"
    if profile.problem or not profile.place:
        return source
    if args.kubeconfig:
        connection = DEFAULT_CONNECTION
    elif variable in os.environ and connection == DEFAULT_CONNECTION:
        connection = _RENAMED_CONNECTION
        os.environ[f"AIRFLOW_CONN_{connection.upper()}"] = os.environ[variable]
    elif variable not in os.environ and connection != DEFAULT_CONNECTION:
        raise SetupError(
            f"The cluster {profile.name} has the connection {connection!r}, which only your Airflow knows. "
            f"Add --kubeconfig FILE, or set {variable}."
        )
    settings = profile.settings.model_copy(update={"connection": connection})
    return Source(file=source.file, profile=profile.model_copy(update={"settings": settings}))


def with_sandbox_params(source: Source, args: argparse.Namespace) -> Source:
    """Under `--all` on the sandbox, add the params without which a scenario would be refused there."""
    settings = source.profile.settings
    spec = next((each for each in platforms.specs() if each.scenario == source.file.stem and each.sandbox_params), None)
    if not (spec and args.all) or args.kubeconfig or settings.connection != DEFAULT_CONNECTION:
        return source
    of_profile = settings.params.get(spec.scenario, {})
    return source.model_copy(update={"conf": {k: v for k, v in spec.sandbox_params.items() if k not in of_profile}})


def parse_conf(text: str) -> dict[str, Any]:
    def refuse(word: str) -> NoReturn:
        raise ValueError(f"{word} is not a JSON number")

    fix = """Write an object in single quotes, such as --conf '{"timeout": 60}'."""
    try:
        given = json.loads(text, parse_constant=refuse)
    except (ValueError, RecursionError) as error:
        raise SetupError(f"--conf is not valid JSON: {error}. {fix}") from None
    if not isinstance(given, dict):
        raise SetupError(f"--conf is not a JSON object. {fix}")
    return given


def _file(name: str) -> Path:
    if name not in paths.dag_names() and Path(name).is_file():
        return Path(name).resolve()
    if "/" in name or name.endswith(".py"):
        raise SetupError(f"There is no file {name}. Give the path of a Python file that defines a scenario.")
    return paths.dag_file(name)


def _profile(name: str, file: Path | None) -> Profile:
    if name.lower().endswith((".yaml", ".yml")):
        raise SetupError(f"--profile takes a cluster's name. Give the file as --profiles {name}.")
    if file is None:
        raise SetupError(
            f"The cluster {name!r} needs a file of profiles. Add --profiles FILE, or set NIGHTRIG_PROFILES."
        )
    profiles = {each.name: each for each in reading.read(file.expanduser().absolute())}
    if name not in profiles:
        raise SetupError(
            f"{file} has no cluster {name!r}.{did_you_mean(name, profiles)} It has: {', '.join(profiles)}."
        )
    return profiles[name]
