"""A credential in every place. Each is `mark(PLACE)`, so that this file holds none."""

import asyncio
import base64
import contextlib
import json
import logging
import os
import random
import secrets
import sqlite3
import string
from pathlib import Path

from airflow.sdk import task

from nightrig import (
    ApplyOperator,
    ConditionSensor,
    DeleteOperator,
    Passed,
    PatchOperator,
    PrepareOperator,
    VerifyOperator,
    scenario,
)
from nightrig.reports.exhibits import Text
from nightrig.triggers.wait import WaitTrigger

MARK = "planted".title()
SCRIPT = """
echo $plain; echo "$lines"; echo $plain | base64; echo -n $long | base64; echo $theirs $password
echo "refused $(echo $url | cut -d: -f3 | cut -d@ -f1), $(echo $json | cut -d'"' -f4)"
echo $DB_PASSWORD $1 $3 $INDEX $PARAM; echo "$quoted $long $theirs $password" > /dev/termination-log; exit 1
"""


def mark(place, length=12):
    return MARK + "".join(random.Random(place).choices(string.ascii_letters, k=length))


def plain(kind, name, **fields):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, **fields}


def secret():
    values = {
        "plain": mark("plain"),
        "long": mark("long", 300),
        "lines": f"{mark('line 1')}\n{mark('line 2')}",
        "url": f"postgres://app:{mark('in url')}@db/x",
        "json": json.dumps({"password": mark("in json")}),
        "quoted": f"<'{mark('quoted')}\"\\",
    }
    return plain("Secret", "ours", stringData=values)


def prepare(params):
    env = {"DB_PASSWORD": mark("env"), "INDEX": params["index"], "PARAM": params["db"]["password"]}
    container = {
        "name": "main",
        "image": "busybox",
        "command": ["sh", "-c", SCRIPT, "sh", f"--token={mark('flag')}", "--password", mark("argument")],
        "env": [{"name": name, "value": value} for name, value in env.items()],
        "envFrom": [
            {"secretRef": {"name": "ours"}},
            {"secretRef": {"name": "theirs"}},
            {"configMapRef": {"name": "settings"}},
        ],
    }
    settings = plain("ConfigMap", "settings", data={"password": mark("config"), "copy": mark("plain")})
    unrepeatable = plain("Secret", "random", stringData={"a": MARK + secrets.token_hex(8)})
    pod = plain("Pod", "talker", spec={"restartPolicy": "Never", "containers": [container]})
    return [secret(), settings, unrepeatable, pod]


def was_submitted(made, prepared, get):
    assert get("configmap/settings")["data"]["password"] == made[1]["data"]["password"] == mark("config")
    assert base64.b64decode(get("secret/random")["data"]["a"]).decode() == prepared[2]["stringData"]["a"]


def sees_the_truth(pod, logs):
    assert pod["spec"]["containers"][0]["env"][0]["value"] == mark("env")
    assert mark("plain") in logs["talker"]
    print(pod, logs)
    logging.getLogger("planted").warning("%s", logs)
    return Passed(logs["talker"], [Text(title=mark("env"), text=json.dumps(pod))], output=logs)


def asserts(pod):
    raise AssertionError(f"it ended with {pod['status']['containerStatuses'][0]['state']!r}")


def raises(pod, logs):
    raise KeyError(logs)


async def run_and_save(trigger, run=WaitTrigger.run):
    """Write down what a scheduler's Airflow would store and log of a trigger. `nightrig run` keeps it in memory."""
    async for event in run(trigger):
        await asyncio.to_thread(Path("trigger.txt").write_text, str([trigger.serialize(), event.payload]))
        yield event


WaitTrigger.run = run_and_save


def save_database(context):
    """Airflow's own copies of the run's conf are beyond a task's reach."""
    if context["ti"].task_id == "verdict":
        with contextlib.closing(sqlite3.connect(Path(os.environ["AIRFLOW_HOME"], "airflow.db"))) as database:
            tables = [name for (name,) in database.execute("select name from sqlite_master where type = 'table'")]
            rows = {name: database.execute(f'select * from "{name}"').fetchall() for name in tables}
        Path("database.txt").write_text(str(rows | {"dag_run": []}))


@scenario(
    checks={"T": "True values arrive", "F": "Failures are reported"},
    params={"index": "", "db": {}},
    default_args={"on_failure_callback": save_database},
)
def planted():
    prepared = PrepareOperator(task_id="prepare", prepare=prepare).output
    relayed = task(lambda bodies, params: print(params) or json.loads(json.dumps(bodies)), task_id="relay")(prepared)
    made = ApplyOperator(task_id="apply", manifest=relayed).output
    submitted = VerifyOperator(
        task_id="submitted", check="T", resource=made, verify=was_submitted, args={"prepared": prepared}
    )
    change = {"data": {"token": mark("patch")}}
    patched = submitted >> PatchOperator(task_id="patch", resource="configmap/settings", patch=change)
    deferred = ConditionSensor(
        task_id="deferred",
        check="T",
        resource=patched.output,
        since=patched.output,
        until="self.data.token == args.wanted.data.token && self.data.token.startsWith('Plan')",
        args={"wanted": patched.output},
        stable_for=2,
        deferrable=True,
        timeout=30,
    )
    done = deferred >> ConditionSensor(task_id="done", resource="pod/talker", until="jsonpath={.status.phase}=Failed")
    deleted = done >> DeleteOperator(task_id="delete", resource=["secret/ours", "configmap/settings"])
    message = "jsonpath={.status.containerStatuses[0].state.terminated.message}"
    deleted >> [
        VerifyOperator(task_id="truth", check="T", resource=done.output, verify=sees_the_truth),
        VerifyOperator(task_id="asserts", check="F", resource=done.output, verify=asserts),
        VerifyOperator(task_id="raises", check="F", resource=done.output, verify=raises),
        ConditionSensor(task_id="fails", check="F", resource=done.output, until="delete", fail_on=message),
    ]


planted()
