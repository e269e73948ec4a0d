"""The smallest scenario with a schedule."""

from nightrig import VerifyOperator, scenario


@scenario(schedule="0 2 * * *", checks={"T1": "It runs"}, cluster=False)
def tick():
    VerifyOperator(task_id="runs", check="T1", verify=lambda: "It ran.")


tick()
