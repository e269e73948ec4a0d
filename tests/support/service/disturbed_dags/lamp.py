"""A wait that lasts until the test switches a lamp, after a patch that would show if it were applied twice."""

import os
import signal

from airflow.sdk import Param

from nightrig import ApplyOperator, ConditionSensor, PatchOperator, scenario

LAMP = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "lamp"}, "data": {"state": "off", "budget": "1"}}


def one_more(lamp):
    return {"data": {"budget": str(int(lamp["data"]["budget"]) + 1)}}


class MortalPatchOperator(PatchOperator):
    def perform(self, attempt):
        patched = super().perform(attempt)
        if attempt.run.params["die_after_patching"] and attempt.context["ti"].try_number == 1:
            os.kill(os.getpid(), signal.SIGKILL)
        return patched


def declare(dag_id, deferrable):
    @scenario(
        dag_id=dag_id,
        checks={"L1": "The budget is raised", "L2": "The lamp lights"},
        params={"die_after_patching": Param(False, type="boolean")},
        max_active_runs=4,
    )
    def lamp():
        submit = ApplyOperator(task_id="submit", check="L1", manifest=LAMP)
        resume = submit >> MortalPatchOperator(task_id="resume", check="L1", resource="configmap/lamp", patch=one_more)
        ConditionSensor(
            task_id="lit",
            check="L2",
            resource=resume.output,
            until="jsonpath={.data.state}=on",
            fail_on="jsonpath={.data.state}=blown",
            timeout=1500,
            deferrable=deferrable,
        )

    lamp()


declare("lamp_in_triggerer", deferrable=True)
declare("lamp_in_worker", deferrable=False)
