"""The service's folder, and the state that it keeps there."""

import base64
import json
import os
import secrets
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from nightrig import disk
from nightrig.errors import SetupError
from nightrig.settings import Settings

FORMAT = 1
HOST = "127.0.0.1"
USER = "admin"


@dataclass(frozen=True)
class Secrets:
    """Generated at the first start. The database cannot be used without them."""

    password: str = field(default_factory=lambda: secrets.token_hex(12))
    database: str = field(default_factory=lambda: secrets.token_hex(24))
    signing: str = field(default_factory=lambda: secrets.token_hex(64))
    fernet: str = field(default_factory=lambda: base64.urlsafe_b64encode(os.urandom(32)).decode())


@dataclass(frozen=True)
class Launch:
    """The options, ports and settings of one `nightrig up`."""

    port: int
    database_port: int
    postgres: str  # The folder of its programs.
    kubeconfig: str
    context: str
    own_dags: str
    on_sandbox: bool
    settings: dict[str, str]

    @property
    def address(self) -> str:
        return f"http://{HOST}:{self.port}"


class Layout:
    """The paths in the service's folder."""

    def __init__(self, root: Path | None = None) -> None:
        self.root = root or Settings().home / "service"
        self.airflow = self.root / "airflow"
        self.database = self.root / "postgres"
        self.logs = self.root / "logs"
        self.passwords = self.root / "passwords.json"
        self.migrated = self.root / "migrated"
        self.session = self.root / "session"
        self.failure = self.root / "failure"
        self.ready = self.root / "ready"
        self.alive_lock = self.root / "alive.lock"
        self.command_lock = self.root / "command.lock"

    def create(self) -> None:
        try:
            for folder in (self.logs, self.airflow / "dags"):
                folder.mkdir(parents=True, exist_ok=True)
            self.root.chmod(0o700)
        except OSError as error:
            raise SetupError(
                f"Cannot use {self.root}: {error.strerror}. Set NIGHTRIG_HOME to a folder of yours."
            ) from None

    def log(self, name: str) -> Path:
        return self.logs / f"{name}.log"

    def secrets(self) -> Secrets:
        if not (self.root / "secrets.json").exists() and not self.database.exists():
            self._write("secrets.json", Secrets())
        return Secrets(**self._read("secrets.json", Secrets))

    def launch(self) -> Launch:
        return Launch(**self._read("launch.json", Launch))

    def save_launch(self, launch: Launch) -> None:
        self._write("launch.json", launch)

    def _write(self, name: str, content: Any) -> None:
        disk.write(self.root / name, json.dumps({"format": FORMAT, **asdict(content)}, indent=1).encode())
        (self.root / name).chmod(0o600)

    def _read(self, name: str, model: Any) -> dict[str, Any]:
        file = self.root / name
        try:
            fields = json.loads(file.read_bytes())
            if fields["format"] > FORMAT:
                raise SetupError(f"{file} is from a later nightrig. Upgrade to use it.")
            return {key: fields[key] for key in model.__dataclass_fields__}
        except (OSError, ValueError, KeyError, TypeError):
            raise SetupError(
                f"{file} is missing or damaged. Restore it, or move {self.root} away to start with an empty Airflow; "
                "the reports and their history are not in that folder."
            ) from None
