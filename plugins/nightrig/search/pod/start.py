"""A worker pod's first process: bring the packages up to the driver's, then run the worker and report its end.

It must run on whatever Python the image has, if only to say that it is the wrong one.
"""

from __future__ import annotations

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
from importlib import metadata
from pathlib import Path
from typing import Any, NoReturn

# The Job's podFailurePolicy knows these two.
MISMATCH = 3
STOPPED = 143

_CODE = Path(__file__).absolute().parent  # Not resolved: a ConfigMap's files are links into a hidden folder.
_PIP_OPTIONS = ("--disable-pip-version-check", "--no-compile", "--no-user", "--only-binary=:all:")


def main(settings_file: str) -> None:
    signal.signal(signal.SIGTERM, lambda *_: os._exit(STOPPED))
    settings = json.loads(Path(settings_file).read_text())
    differences = _differences(settings)
    if differences:
        _fail(settings, MISMATCH, "\n".join(["The image does not match the driver:", *differences]))
    _check_write_access(settings)
    packages = Path(settings["scratch"], "packages")
    _install_what_is_absent(settings, packages)
    search_path = [str(packages), os.environ.get("PYTHONPATH", ""), str(_CODE.parent)]
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, search_path))}
    # As a child, so that this process can answer SIGTERM while a fit is deep in compiled code.
    command = [sys.executable, "-u", "-m", f"{_CODE.name}.worker", settings_file]
    code = subprocess.call(command, env=environment, cwd=settings["scratch"])
    if code < 0:
        _fail(settings, 128 - code, f"The worker was killed by {signal.Signals(-code).name}.")
    sys.exit(code)


def without_secrets(text: str, folder: str | None) -> str:
    """Return `text` without the values of the Secret that is mounted at `folder`."""
    files = [each for each in Path(folder).glob("*") if each.is_file()] if folder else []
    values = {line.strip() for each in files for line in each.read_text(errors="replace").splitlines()}
    for value in sorted(values, key=len, reverse=True):
        if len(value) >= 6:  # Hiding "1" or "true" would only garble the text.
            text = text.replace(value, "<redacted>")
    return text


def report_failure(settings: dict[str, Any], text: str) -> str:
    """Put `text` into the log and the pod's status, and return it as it was shown."""
    text = without_secrets(text, settings["secret"])
    print(text, file=sys.stderr, flush=True)
    Path(settings["termination_log"]).write_bytes(text.encode()[-4000:])  # Kubernetes keeps no more.
    return text


def _differences(settings: dict[str, Any]) -> list[str]:
    found = {"Python": ".".join(map(str, sys.version_info[:2])), **{name: _version(name) for name in settings["exact"]}}
    return [
        f"- {name} is {found[name]} in the image and {wanted} in the driver"
        for name, wanted in {"Python": settings["python"], **settings["exact"]}.items()
        if found[name] not in (None, wanted)
    ]


def _check_write_access(settings: dict[str, Any]) -> None:
    """On a shared volume, end the Job at once if the folder is closed to this user."""
    folder = settings["folder"]
    if not folder.startswith("/"):
        return
    try:
        with tempfile.NamedTemporaryFile(dir=folder, prefix="."):
            pass
    except PermissionError:
        groups = ", ".join(map(str, sorted({os.getgid(), *os.getgroups()})))
        _fail(
            settings,
            MISMATCH,
            f"The workers run as user {os.getuid()} with the groups {groups}, and may not write to {folder}.\n"
            "Make the volume's root writable for one of those groups, and let it enter each folder on the way.",
        )
    except OSError:
        pass  # It may be temporary. If not, the worker reports it.


def _install_what_is_absent(settings: dict[str, Any], target: Path) -> None:
    pins = {name: f"{name}=={version}" for name, version in {**settings["tools"], **settings["exact"]}.items()}
    absent = [pin for name, pin in pins.items() if not _is_usable(name, settings)]
    if not absent:
        return
    with tempfile.TemporaryDirectory(dir=settings["scratch"]) as folder:
        constraints, report = Path(folder, "constraints.txt"), Path(folder, "report.json")
        constraints.write_text("\n".join(pins[name] for name in settings["exact"]))

        def install(*arguments: object) -> None:
            command = [sys.executable, "-m", "pip", "install", *_PIP_OPTIONS, f"--cache-dir={folder}/cache"]
            pip = subprocess.run(
                [*command, *map(str, arguments)],
                env={**os.environ, "TMPDIR": folder},
                capture_output=True,
                text=True,
                errors="replace",
            )
            if pip.returncode:
                conflict = "".join(re.findall(r"The conflict is caused by:\n(?: +.*\n)+", pip.stdout))[:1000]
                lack = f"The image lacks {', '.join(absent)}, and pip could not install that."
                _fail(settings, 1, f"{pip.stderr[-2500:]}\n{conflict}{lack}")

        # With --target alone, pip would ignore the image's packages, and hide them behind copies of its own.
        install("--dry-run", "--report", report, "--constraint", constraints, *absent)
        needed = [each["metadata"] for each in json.loads(report.read_text(encoding="utf-8"))["install"]]
        for each in needed:
            replaced = _version(each["name"])
            note = f", since the image's {replaced} will not do" if replaced else ""
            print(f"Installing {each['name']} {each['version']}{note}", flush=True)
        install("--no-deps", "--target", target, *(f"{each['name']}=={each['version']}" for each in needed))


def _is_usable(name: str, settings: dict[str, Any]) -> bool:
    version, major = _version(name), settings.get("majors", {}).get(name)
    return version is not None and major in (None, version.partition(".")[0])


def _version(name: str) -> str | None:
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return None


def _fail(settings: dict[str, Any], code: int, text: str) -> NoReturn:
    report_failure(settings, text)
    sys.exit(code)


if __name__ == "__main__":
    main(sys.argv[1])
