from nightrig import ApplyOperator, ExecOperator, LogSensor, scenario


@scenario(checks={"L1": "The server logs its port", "L2": "The server does not run as root"})
def log_and_exec() -> None:
    """A server says that it has started, and runs as an ordinary user."""
    hello = ApplyOperator(task_id="deploy", manifest="hello.yaml").output
    LogSensor(task_id="started", check="L1", resource=hello, pattern=r"serving on port (?P<port>\d+)", fail_on="denied")
    ExecOperator(task_id="user", check="L2", resource=hello, command=["id", "-u"], pattern="^[1-9]")


log_and_exec()
