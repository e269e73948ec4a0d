from nightrig import ApplyOperator, ConditionSensor, PatchOperator, scenario


@scenario(schedule="0 2 * * *", checks={"W1": "The Deployment starts", "W2": "The Deployment scales"})
def web_scales() -> None:
    """A Deployment starts, and grows when it is told to."""
    web = ApplyOperator(task_id="deploy", manifest="web.yaml")
    ready = ConditionSensor(task_id="ready", check="W1", resource=web.output, until="condition=Available")
    scale = PatchOperator(task_id="scale", resource=ready.output, patch={"spec": {"replicas": 3}})
    ConditionSensor(
        task_id="scaled",
        check="W2",
        resource=scale.output,
        until="self.status.readyReplicas == 3",
        fail_on="condition=ReplicaFailure",
    )


web_scales()
