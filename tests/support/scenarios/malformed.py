"""Scenarios that are refused without a cluster."""

from nightrig import ApplyOperator, ConditionSensor, PatchOperator, VerifyOperator, scenario

TASKS = {
    "no_file": lambda **task: ApplyOperator(manifest="absent.yaml", **task),
    "bad_yaml": lambda **task: ApplyOperator(manifest="kind: Pod\nmetadata:\n\tname: x\n", **task),
    "bad_condition": lambda **task: ConditionSensor(resource="pod/x", until="status.ready ==", **task),
    "bad_patch": lambda **task: PatchOperator(resource="pod/x", patch=[{"op": "set"}], **task),
    "bad_resource": lambda **task: ConditionSensor(resource="pod x", until="create", **task),
    "never_ends": lambda **task: ConditionSensor(resource="pod/x", until="create", stable_for=9, timeout=5, **task),
    "unknown_argument": lambda **task: VerifyOperator(resource="pod/x", verify=lambda pod, log: True, **task),
}

for name, make in TASKS.items():

    @scenario(dag_id=name, checks={"T": "It works"})
    def malformed(make=make):
        make(task_id="task", check="T")

    malformed()
