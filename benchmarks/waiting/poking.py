"""The trials for Airflow's own PythonSensor: poking.py NAMESPACE SECONDS TRIAL...

They overlap, in threads, since one may take two minutes. No scheduler stands between a write and its wait, or after it,
which favours the sensor.
"""

import json
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from airflow.providers.cncf.kubernetes.hooks.kubernetes import KubernetesHook
from airflow.providers.standard.sensors.python import PythonSensor


def main(namespace: str, interval: str, *names: str) -> None:
    api = KubernetesHook(conn_id=None, config_file=os.environ["KUBECONFIG"]).core_v1_client

    def play(name: str) -> float:
        sensor = PythonSensor(
            task_id=name,
            python_callable=lambda: api.read_namespaced_config_map(name, namespace).data["state"] == "lit",
            poke_interval=float(interval),
            timeout=600,
        )
        api.create_namespaced_config_map(namespace, {"metadata": {"name": name}, "data": {"state": "dark"}})
        sensor.execute({})
        return time.time()

    with ThreadPoolExecutor(len(names)) as pool:
        started = {}
        for name in names:
            started[name] = pool.submit(play, name)
            time.sleep(1)
    Path("ends.json").write_text(json.dumps({name: each.result() for name, each in started.items()}))


if __name__ == "__main__":
    main(*sys.argv[1:])
