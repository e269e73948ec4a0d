from nightrig import ApplyOperator, RejectionOperator, scenario

UNOWNED = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "unowned"}}


@scenario(checks={"P1": "A ConfigMap without an owner is refused"})
def policy_rejects() -> None:
    """An admission policy refuses what it should."""
    policy = ApplyOperator(task_id="policy", manifest="policy.yaml")
    policy >> RejectionOperator(task_id="refused", check="P1", manifest=UNOWNED, message="needs an owner label")


policy_rejects()
