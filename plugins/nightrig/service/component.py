"""The `airflow` command, with what every task needs already imported.

The scheduler forks a process for each task, and the DAG processor one for each file. A task would otherwise spend
more time importing the Kubernetes client than working.
"""

import gc
import importlib
import sys

from nightrig.compat import execution

_FOR_PARSING = ("nightrig.authoring.scenario", "nightrig.sensors.condition", "nightrig.sensors.event")
_FOR_TASKS = (
    "nightrig.compat.kubernetes_hook",
    execution.TASK_RUNNER_MODULE,
    "nightrig.kube.waits.loop",
    "nightrig.reports.store",
)
_PRELOADED = {"scheduler": (*_FOR_PARSING, *_FOR_TASKS), "dag-processor": _FOR_PARSING}

if __name__ == "__main__":
    main = execution.load_command()
    for module in _PRELOADED.get(sys.argv[1], ()):
        importlib.import_module(module)
    gc.freeze()
    main()
