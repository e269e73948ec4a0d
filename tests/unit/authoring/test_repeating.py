import pytest

import nightrig
from nightrig.errors import SetupError


def build(values, steps):
    @nightrig.scenario(checks={"T": "It works"}, auto_register=False)
    def trial():
        nightrig.for_each(values)(steps)

    return trial()


def apply(name):
    manifest = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}}
    nightrig.ApplyOperator(task_id="apply", check="T", manifest=manifest)


def test_each_value_is_a_subject_even_if_two_make_the_same_task_id():
    dag = build(["a.b", "a/b", 0, {"name": "big"}], lambda _: nightrig.for_each(["x"])(apply))
    assert [each.subject for each in dag.tasks if getattr(each, "check", "")] == ["a.b, x", "a/b, x", "0, x", "big, x"]


def test_a_credential_in_a_value_gets_into_no_task_id():
    dag = build([{"user": "ann", "password": "hunter2xyz"}], lambda _: apply("a"))
    (task_id,) = [each for each in dag.task_dict if each.endswith("apply")]
    assert ("ann" in task_id, "hunter2xyz" in task_id) == (True, False)


@pytest.mark.parametrize(
    ("values", "steps", "said"),
    [
        ([], apply, "empty list"),
        ([1, "1"], apply, "'1' 2 times"),
        (3, apply, "Give a list"),
        ("nodes", lambda node: apply(f"on-{node}"), "f-string"),
        ("nodes", lambda _: nightrig.for_each(["x"])(apply), "cannot be inside"),
    ],
)
def test_what_is_refused(values, steps, said):
    with pytest.raises(SetupError, match=said):
        build(values, steps)


def test_preflight_knows_what_a_mapped_repetition_creates_and_airflow_can_store_the_dag():
    from airflow.serialization.serialized_objects import DagSerialization

    from nightrig.runtime.run import Mode, Run

    dag = build("nodes", apply)
    (planned,) = Run(dag, "run", {}).plan_of(dag.get_task("apply_values"), Mode.OFFLINE).manifests
    assert planned.body["kind"] == "ConfigMap"
    assert DagSerialization.to_dict(dag) == DagSerialization.to_dict(build("nodes", apply))
