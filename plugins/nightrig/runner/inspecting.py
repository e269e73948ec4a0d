"""Load scenarios in this very process, for the commands that only look at them."""

import contextlib
import json
import os
import sys
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nightrig.runner import process
from nightrig.runner.messages import Source

if TYPE_CHECKING:
    from nightrig.runtime.run import Run

_RUN_ID = "preview"


@contextlib.contextmanager
def private_airflow() -> Iterator[None]:
    """Airflow reads its settings, and writes into its home, as it is imported. It also logs to standard output."""
    with tempfile.TemporaryDirectory(prefix="nightrig-airflow-") as home, contextlib.redirect_stdout(sys.stderr):
        environment = {**process.environment(Path(home)), "AIRFLOW__LOGGING__LOGGING_LEVEL": "ERROR"}
        os.environ.clear()
        os.environ.update(environment)
        yield


def connect_to(kubeconfig: Path, context: str = "") -> None:
    extras = {"kube_config_path": str(kubeconfig.expanduser().resolve()), "cluster_context": context}
    os.environ["AIRFLOW_CONN_NIGHTRIG"] = json.dumps({"conn_type": "kubernetes", "extra": extras})


def runs_in(source: Source, conf: Mapping[str, Any]) -> list["Run"]:
    """Call it inside `private_airflow`."""
    from nightrig.runner import loading
    from nightrig.runtime.run import Run

    dags = loading.scenarios_in(source.file, source.profile)
    return [Run(dag, _RUN_ID, loading.resolved_params(dag, conf)) for dag in dags]
