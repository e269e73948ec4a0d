"""Validate one cluster's settings. A mistake becomes the profile's `problem`, with its line and the fix."""

import contextlib
import re
import ssl
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from nightrig import schedules
from nightrig.errors import SetupError, did_you_mean
from nightrig.profiles.model import (
    DEFAULT_NAME,
    JANITOR,
    SCENARIOS,
    Budget,
    PackageIndex,
    Profile,
    Settings,
    Toleration,
)
from nightrig.yamlfile import Document

_Refuse = Callable[..., SetupError]

_REFUSED_NAME = re.compile(r"passw|secret|token|credential|api_?key|access_?key|private_?key", re.IGNORECASE)
_SECTIONS: dict[str, type[BaseModel]] = {"budgets": Budget, "package_index": PackageIndex, "tolerations": Toleration}
_ALIASES = {
    "imagepullsecrets": "pull_secrets",
    "kubernetesconnid": "connection",
    "connid": "connection",
    "kubeconfig": "connection",
    "runasuser": "run_as_user",
    "mirror": "registry_mirror",
    "indexurl": "url",
}
_FIXES = {
    "string_type": "It must be text. Put it in quotes.",
    "dict_type": "It must be names with values, one to a line.",
    "model_type": "It must be names with values, one to a line.",
    "float_type": "It must be a number, with no unit.",
    "list_type": "It must be a list, each item after a '-'.",
}
_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----[A-Za-z0-9+/=\s]+?-----END CERTIFICATE-----")
_MAX_CA_BYTES = 32 * 1024  # It is passed to pods in an annotation.


def profile(name: str, given: Any, document: Document, folder: Path) -> Profile:
    def refuse(fix: str, *keys: str | int) -> SetupError:
        path = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in keys)
        return SetupError(f"{document.place('clusters', name, *keys)}: {name}{path}: {fix}")

    place = document.place("clusters", name)
    try:
        settings = _validated({} if given is None else given, refuse)
        if name != DEFAULT_NAME and "connection" not in settings.model_fields_set:
            raise refuse("it has no connection. Add `connection:` with the id of an Airflow connection.")
        _validate_scenarios(settings, refuse)
        _validate_variables(settings, refuse)
        if settings.schedule:
            schedules.parse(settings.schedule, f"{document.place('clusters', name, 'schedule')}: {name}.schedule")
        return Profile(name=name, place=place, settings=_with_certificates(settings, folder, refuse))
    except SetupError as error:
        return Profile(name=name, place=place, settings=_valid_part(given), problem=str(error))


def _validated(given: Any, refuse: _Refuse) -> Settings:
    try:
        return Settings.model_validate(given)
    except ValidationError as error:
        first = error.errors()[0]  # Its input is never shown, since it may be a password.
    keys = [key for key in first["loc"] if key not in ("[key]", "*")]
    if first["type"] == "extra_forbidden":
        known = (_SECTIONS.get(str(keys[0]), Settings) if keys[1:] else Settings).model_fields
        word = str(keys[-1]).lower()
        meant = _ALIASES.get(re.sub(r"[_-]", "", word), word)
        raise refuse(f"there is no such key.{did_you_mean(meant, known)} The keys are: {', '.join(known)}.", *keys)
    message = first["msg"].removeprefix("Value error, ").replace("Input should", "It must").rstrip(".")
    raise refuse(_FIXES.get(first["type"], f"{message}."), *keys)


def _validate_scenarios(settings: Settings, refuse: _Refuse) -> None:
    for index, name in enumerate(settings.scenarios):
        if name not in (*SCENARIOS, JANITOR):
            raise refuse(
                f"no bundled scenario for a cluster is called {name!r}.{did_you_mean(name.lower(), SCENARIOS)} "
                f"There are: {', '.join(SCENARIOS)}. List one of your own under own_scenarios.",
                "scenarios",
                index,
            )
    known = [*SCENARIOS, JANITOR, *settings.own_scenarios]
    for key, by_scenario in (("params", settings.params), ("budgets", settings.budgets)):
        for name in by_scenario:
            if name not in known:
                fix = f"there is no such scenario.{did_you_mean(name, known)} Put {key} under their scenario's name."
                raise refuse(f"{fix} List one of your own under own_scenarios.", key, name)


def _validate_variables(settings: Settings, refuse: _Refuse) -> None:
    for name, value in settings.env.items():
        is_switch = value.lower() in ("", "true", "false", "0", "1")  # As in TOKENIZERS_PARALLELISM.
        if (_REFUSED_NAME.search(name) and not is_switch) or re.search(r"[^\s/]:[^\s/]*@|://\S*@", value):
            fix = "manifests and reports show it, so it must hold no credentials. Put it in package_index.secret."
            raise refuse(fix, "env", name)


def _with_certificates(settings: Settings, folder: Path, refuse: _Refuse) -> Settings:
    """Return the settings with the CA file's certificates in place of its path. Any key in the file is left out."""
    index = settings.package_index
    if not (index and index.ca):
        return settings
    text, keys = index.ca, ("package_index", "ca")
    try:
        if "-----BEGIN" not in text:
            with (folder / Path(text).expanduser()).open(encoding="ascii", errors="replace") as file:
                text = file.read(_MAX_CA_BYTES + 1)
        if len(text) > _MAX_CA_BYTES:
            raise refuse(f"it is over {_MAX_CA_BYTES // 1024} KiB. Keep only the index's own CA in it.", *keys)
        pem = "".join(f"{each}\n" for each in _CERTIFICATE.findall(text))
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=pem)
    except (ssl.SSLError, ValueError, RuntimeError):
        raise refuse("it holds no valid certificate. Give a file in PEM format.", *keys) from None
    except OSError as error:
        raise refuse(f"cannot read {error.filename} ({error.strerror}). Correct the path.", *keys) from None
    return settings.model_copy(update={"package_index": index.model_copy(update={"ca": pem})})


def _valid_part(given: Any) -> Settings:
    """Return enough of a broken profile for its DAGs to stay as they were, and fail at their usual time."""
    if not isinstance(given, dict):
        return Settings()
    kept = {}
    for key in ("connection", "schedule", "scenarios", "own_scenarios"):
        with contextlib.suppress(SetupError):
            alone = _validated({key: given.get(key)}, lambda *_: SetupError(""))
            _validate_scenarios(alone, lambda *_: SetupError(""))
            schedules.parse(alone.schedule or "off", "")
            kept[key] = given.get(key)
    return Settings.model_validate(kept)
