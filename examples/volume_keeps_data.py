from nightrig import ApplyOperator, ConditionSensor, DeleteOperator, LogSensor, scenario


@scenario(checks={"V1": "A Job writes to the volume", "V2": "A later Job reads what it wrote"})
def volume_keeps_data() -> None:
    """A volume keeps its data from one Job to the next."""
    claim = ApplyOperator(task_id="claim", manifest="claim.yaml")
    writer = ApplyOperator(task_id="writer", manifest="writer.yaml")
    written = ConditionSensor(
        task_id="written", check="V1", resource=writer.output, until="condition=Complete", fail_on="condition=Failed"
    )
    gone = DeleteOperator(task_id="gone", resource=written.output)
    reader = ApplyOperator(task_id="reader", manifest="reader.yaml")
    LogSensor(task_id="read", check="V2", resource=reader.output, pattern="^kept$")
    claim >> writer
    gone >> reader


volume_keeps_data()
