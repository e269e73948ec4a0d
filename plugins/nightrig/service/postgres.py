"""Create and run PostgreSQL as Airflow's database. SQLite would lock under backfills."""

import os
import subprocess
import tempfile
from pathlib import Path

from nightrig import disk
from nightrig.errors import SetupError
from nightrig.service.layout import HOST, Launch, Layout

VERSION = "17.10"

# PostgreSQL refuses to run as root, and other users cannot reach root's home. So root runs it in a user namespace.
_AS_NOBODY = ("unshare", "--user", "--map-user=65534", "--map-group=65534")


def create(layout: Layout, launch: Launch) -> None:
    """Create the database's folder atomically, unless it exists."""
    if layout.database.exists():
        return
    with disk.drafting(layout.database) as draft, tempfile.NamedTemporaryFile("w", dir=layout.root) as password:
        print(layout.secrets().database, file=password, flush=True)
        options = ["--username=airflow", "--auth=scram-sha-256", "--encoding=UTF8", "--no-locale"]
        command = [*_program(launch, "initdb"), *options, f"--pwfile={password.name}", str(draft)]
        done = subprocess.run(command, capture_output=True, text=True, cwd=layout.root)
        if done.returncode:
            fix = (
                "Run nightrig as another user than root." if "unshare" in done.stderr else "Check the free disk space."
            )
            raise SetupError(f"PostgreSQL could not create its database: {done.stderr.strip()}\n{fix}")


def command(layout: Layout, launch: Launch) -> list[str]:
    settings = [f"--listen_addresses={HOST}", f"--port={launch.database_port}", "--unix_socket_directories="]
    return [*_program(launch, "postgres"), "-D", str(layout.database), *settings]


def is_ready(launch: Launch) -> bool:
    probe = [*_program(launch, "pg_isready"), "--quiet", f"--host={HOST}", f"--port={launch.database_port}"]
    return subprocess.run([*probe, "--username=airflow", "--dbname=postgres"]).returncode == 0


def _program(launch: Launch, name: str) -> list[str]:
    return [*(_AS_NOBODY if os.geteuid() == 0 else ()), str(Path(launch.postgres, name))]
