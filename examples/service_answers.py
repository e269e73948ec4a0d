from nightrig import ApplyOperator, HttpProbeOperator, scenario


@scenario(checks={"S1": "The Service answers"})
def service_answers() -> None:
    """A Service answers a request from inside the cluster."""
    hello = ApplyOperator(task_id="deploy", manifest="hello.yaml")
    hello >> HttpProbeOperator(task_id="answers", check="S1", url="http://hello/", pattern="^hello$", timeout=120)


service_answers()
