from nightrig import ApplyOperator, ConditionSensor, scenario


@scenario(checks={"T1": "It is created", "T2": "It gets ready", "T3": "It stays so"})
def waiting():
    body = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "never-ready"}}
    made = ApplyOperator(task_id="apply", check="T1", manifest=body)
    ready = ConditionSensor(task_id="ready", check="T2", resource=made.output, until="condition=Ready", timeout=3600)
    ConditionSensor(task_id="stays", check="T3", resource=ready.output, until="condition=Ready")


waiting()
