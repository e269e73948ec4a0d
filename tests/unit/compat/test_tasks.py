"""Each test fails if Airflow moves a private part that `nightrig.compat.tasks` uses."""

import pytest
from airflow.sdk import DAG, task_group

from nightrig import PrepareOperator
from nightrig.compat import tasks


@pytest.fixture(scope="module")
def dag():
    @task_group
    def group(value):
        PrepareOperator(task_id="inner", prepare=list, args={"value": value})

    with DAG("compat", params={"size": 1}) as dag:
        source = PrepareOperator(task_id="source", check="A1", prepare=list)
        PrepareOperator(task_id="source_1", prepare=list)
        PrepareOperator.partial(task_id="mapped", check="A2", prepare=list).expand(subject=source.output)
        group.expand(value=source.output)
    return dag


def test_outputs_and_params_are_placeholders(dag):
    values = [dag.task_dict["source"].output, dag.param("size"), "text", {"a": 1}]
    assert [tasks.is_placeholder(each) for each in values] == [True, True, False, False]


def test_an_output_names_its_task(dag):
    assert tasks.producers(dag.task_dict["source"].output) == [dag.task_dict["source"]]


def test_arguments_are_found_on_plain_and_mapped_tasks(dag):
    assert [tasks.arguments(dag.task_dict[name])["check"] for name in ("source", "mapped")] == ["A1", "A2"]


def test_a_mapped_group_and_its_tasks_are_found(dag):
    inner = dag.task_dict["group.inner"]
    assert tasks.mapped_group(dag.task_dict["source"]) is None
    assert list(tasks.in_group(tasks.mapped_group(inner))) == [inner]


@pytest.mark.parametrize(
    ("key", "instance"),
    [("mapped_2", ("mapped", 2)), ("group.inner_0", ("group.inner", 0)), ("source_1", ("source_1", -1))],
)
def test_a_map_index_is_split_from_the_task_id(dag, key, instance):
    assert tasks.instance_of(dag, key) == instance


def test_a_placeholder_says_what_it_stands_for(dag):
    output, mapped = dag.task_dict["source"].output, dag.task_dict["group.inner"].args["value"]
    assert [tasks.is_whole_output(each) for each in (output, output["part"], output.map(str))] == [True, False, False]
    assert [tasks.param_name(each) for each in (dag.param("size"), output)] == ["size", ""]
    assert (mapped._key, tasks.mapped_name(mapped), tasks.mapped_name(output)) == ("value", "value", "")


def test_a_mapped_operator_has_its_mapped_names_and_takes_docs(dag):
    tasks.set_doc(dag.task_dict["mapped"], "Text")
    assert (tasks.mapped_names(dag.task_dict["mapped"]), dag.task_dict["mapped"].doc_md) == (["subject"], "Text")
