"""Airflow's settings for the service, as environment variables."""

import configparser
import hashlib
import json
import os
from collections.abc import Mapping
from pathlib import Path

from nightrig import paths
from nightrig.errors import SetupError
from nightrig.reports import known_failures_file
from nightrig.service.layout import HOST, USER, Launch, Layout
from nightrig.settings import PREFIX

_Settings = Mapping[tuple[str, str], object]

_OWN_FILE = """\
# Your own Airflow settings. `nightrig up` reads them when it starts, and never changes this file.
# The address, the database, the secrets and the DAG folders are not set here.
"""


def prepare(layout: Layout) -> None:
    """Write the passwords, and an empty airflow.cfg: Airflow's own would make every default look like the user's."""
    if not (layout.airflow / "airflow.cfg").exists():
        (layout.airflow / "airflow.cfg").write_text(_OWN_FILE)
    _users_settings(layout)
    others = json.loads(layout.passwords.read_text()) if layout.passwords.exists() else {}
    layout.passwords.touch(mode=0o600)
    layout.passwords.write_text(json.dumps({**others, USER: layout.secrets().password}))


def environment(layout: Layout) -> dict[str, str]:
    """Return the service's environment, without the shell's Airflow settings, which may name another database."""
    launch, users = layout.launch(), _users_settings(layout)
    settings = {key: value for key, value in _defaults(launch).items() if not users.has_option(*key)}
    settings |= _fixed(layout, launch)
    foreign = ("AIRFLOW__", "AIRFLOW_CONFIG", PREFIX, "PG")
    connection = {"kube_config_path": launch.kubeconfig, "cluster_context": launch.context}
    if launch.on_sandbox:
        connection[known_failures_file.CONNECTION_EXTRA] = str(known_failures_file.of_sandbox(Path(launch.kubeconfig)))
    return {
        **{key: value for key, value in os.environ.items() if not key.startswith(foreign)},
        "NIGHTRIG_DEPLOYMENT": hashlib.sha256(layout.secrets().signing.encode()).hexdigest()[:10],
        **launch.settings,
        **{f"AIRFLOW__{section}__{key}".upper(): str(value) for (section, key), value in settings.items()},
        "AIRFLOW_HOME": str(layout.airflow),
        "AIRFLOW_CONN_NIGHTRIG": json.dumps({"conn_type": "kubernetes", "extra": connection}),
        "no_proxy": ",".join(filter(None, [os.environ.get("no_proxy") or os.environ.get("NO_PROXY"), HOST])),
        "PYTHONUNBUFFERED": "1",
    }


def _defaults(launch: Launch) -> _Settings:
    return {
        ("api", "base_url"): launch.address,
        ("api", "instance_name"): "nightrig",
        ("core", "dag_discovery_safe_mode"): False,  # It skips a scenario whose file lacks the word "airflow".
        ("core", "dagbag_import_timeout"): 120,
        ("core", "dags_are_paused_at_creation"): not launch.on_sandbox,
        ("core", "load_examples"): False,
        ("core", "parallelism"): min(16, max(4, 2 * (os.cpu_count() or 1))),
        ("core", "simple_auth_manager_users"): f"{USER}:admin",
        ("dag_processor", "dag_file_processor_timeout"): 180,
        ("dag_processor", "min_file_process_interval"): 300,  # A file that changes is read sooner.
        ("dag_processor", "refresh_interval"): 15,
        ("logging", "colored_console_log"): False,
        # So that a killed worker's wait is taken up within the five minutes of history that etcd keeps.
        ("scheduler", "task_instance_heartbeat_timeout"): 120,
        ("workers", "execution_api_timeout"): 30,  # The API server shares its cores with the tasks.
    }


def _fixed(layout: Layout, launch: Launch) -> _Settings:
    secrets = layout.secrets()
    folders = {"nightrig": str(paths.dags()), "dags-folder": launch.own_dags}
    bundle = "airflow.dag_processing.bundles.local.LocalDagBundle"
    database = f"postgresql+psycopg2://airflow:{secrets.database}@{HOST}:{launch.database_port}/postgres"
    return {
        ("api", "host"): HOST,
        ("api", "port"): launch.port,
        ("api", "secret_key"): secrets.signing[:64],
        ("api_auth", "jwt_secret"): secrets.signing[64:],
        ("core", "dags_folder"): launch.own_dags,
        ("core", "execution_api_server_url"): f"{launch.address}/execution/",
        ("core", "executor"): "LocalExecutor",
        ("core", "fernet_key"): secrets.fernet,
        ("core", "simple_auth_manager_passwords_file"): layout.passwords,
        ("dag_processor", "dag_bundle_config_list"): json.dumps(
            [{"name": name, "classpath": bundle, "kwargs": {"path": path}} for name, path in folders.items()]
        ),
        ("database", "sql_alchemy_conn"): database,
    }


def _users_settings(layout: Layout) -> configparser.RawConfigParser:
    parser, file = configparser.RawConfigParser(), layout.airflow / "airflow.cfg"
    try:
        parser.read(file)
    except (configparser.Error, UnicodeError) as error:  # Its own text would quote the line, which may be a secret.
        line = getattr(error, "lineno", None) or getattr(error, "errors", [[1]])[0][0]
        raise SetupError(
            f"{file}:{line}: not a valid setting. Write each once, as key = value under [section]."
        ) from None
    return parser
