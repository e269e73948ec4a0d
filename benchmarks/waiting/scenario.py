"""The trials for our sensor. The variable TRIALS names them."""

import os

from nightrig import ApplyOperator, ConditionSensor, scenario


@scenario(checks={"T": "It is lit"})
def trials() -> None:
    previous = []
    for name in os.environ["TRIALS"].split():
        dark = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"state": "dark"}}
        made = previous >> ApplyOperator(task_id=f"create-{name}", manifest=dark)
        previous = ConditionSensor(
            task_id=name, check="T", resource=made.output, since=made.output, until="jsonpath={.data.state}=lit"
        )


trials()
