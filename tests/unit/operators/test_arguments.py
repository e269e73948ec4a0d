"""What the log, exec, probe and rejection steps refuse before a run, and what they plan."""

import pytest

import nightrig
from nightrig.errors import SetupError

VALID = {
    "LogSensor": {"resource": "job/a", "pattern": "a"},
    "ExecOperator": {"resource": "pod/a", "command": "echo 'a | b'"},
    "HttpProbeOperator": {"url": "http://a/$(b)"},
    "RejectionOperator": {"manifest": {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}}},
}


def validated(step, **arguments):
    from nightrig.preflight import validation
    from nightrig.runtime.run import Run

    @nightrig.scenario(checks={"T": "It works"}, auto_register=False)
    def trial():
        getattr(nightrig, step)(task_id="step", check="T", **VALID[step] | arguments)

    run = Run(trial(), "run", {})
    validation.validate_offline(run)
    return run


@pytest.mark.parametrize(
    ("step", "arguments", "said"),
    [
        ("LogSensor", {"pattern": "("}, "pattern is '\\('"),
        ("LogSensor", {"pattern": ""}, "Give a regular expression"),
        ("LogSensor", {"fail_on": ["a", "["]}, "fail_on is"),
        ("LogSensor", {"timeout": "1m"}, "timeout is"),
        ("ExecOperator", {"command": "echo a | grep b"}, "no shell reads it"),
        ("ExecOperator", {"command": ["sleep", 1]}, "each as text"),
        ("ExecOperator", {"command": []}, "a program and its arguments"),
        ("ExecOperator", {"exit_code": "0"}, "exit_code is '0'"),
        ("HttpProbeOperator", {"url": "web:80"}, "url is"),
        ("HttpProbeOperator", {"url": "http://web:port"}, "url is"),
        ("HttpProbeOperator", {"url": "http://a:b@web"}, "user or a password"),
        ("HttpProbeOperator", {"status": 0}, "status is 0"),
        ("HttpProbeOperator", {"status": None, "pattern": "a"}, "no body to match"),
        ("HttpProbeOperator", {"labels": {"a": 1}}, "labels has a value"),
        ("RejectionOperator", {"message": "*"}, "message is"),
        ("RejectionOperator", {"manifest": "absent.yaml"}, "No manifest at"),
    ],
)
def test_a_bad_argument_is_refused(step, arguments, said):
    with pytest.raises(SetupError, match=f"Task step: .*{said}"):
        validated(step, **arguments)


@pytest.mark.parametrize(("step", "kinds"), [(each, ["Pod"] if each == "HttpProbeOperator" else []) for each in VALID])
def test_only_the_probe_plans_to_create_something(step, kinds):
    from nightrig.runtime.run import Mode

    run = validated(step)
    assert [each.body["kind"] for each in run.plan_of(run.dag.get_task("step"), Mode.OFFLINE).manifests] == kinds


@pytest.mark.parametrize(
    ("step", "name"), [("ExecOperator", "pattern"), ("HttpProbeOperator", "status"), ("RejectionOperator", "message")]
)
def test_an_empty_value_from_another_task_does_not_turn_the_check_off(step, name):
    from airflow.sdk import DAG

    from nightrig.operators import arguments

    with DAG("trial"):
        source = nightrig.PrepareOperator(task_id="source", prepare=str)
        task = getattr(nightrig, step)(task_id="step", **VALID[step] | {name: source.output})
    setattr(task, name, "")  # As Airflow does when the task starts.
    with pytest.raises(SetupError, match=f"{name} came from another task, and is empty"):
        arguments.require_supplied(task, task._supplied)
