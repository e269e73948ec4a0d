import functools

import pytest
from airflow.serialization.serialized_objects import DagSerialization

from nightrig import SetupError, paths
from nightrig.operators.lifecycle import refusal
from nightrig.runner import loading
from nightrig.runner.messages import Source
from nightrig.runtime.run import Run


@functools.cache
def bundled(name):
    return loading.Loader().scenarios(Source(file=paths.dag_file(name)))[0]


@pytest.mark.parametrize(
    ("dag_id", "name", "value", "said"),
    [
        ("janitor", "namespace", "Team-A", "has a capital letter, .* write 'team-a'"),
        ("janitor", "namespace", "a_b", "use up to 63 lower-case letters, digits and '-',"),
        ("janitor", "namespace", "a\n", "cannot be the name of a namespace"),
        ("janitor", "timeout", 0, "give seconds above 0"),
        ("mcad_mnist", "image", "my image", "write one without spaces"),
        ("parallel_search", "secret", "S3", "write 's3'"),
        ("parallel_search", "volumes", {"/a": "Data"}, "write 'data'"),
        ("katib_e2e", "trial_pod_annotations", {"a": False}, "the value of 'a' is not text"),
    ],
)
def test_airflow_leaves_a_format_to_the_first_task_and_to_the_command(dag_id, name, value, said):
    dag = bundled(dag_id)
    served = DagSerialization.from_dict(DagSerialization.to_dict(dag))
    params = served.params.deep_merge({name: value}).validate()  # As the form's and the API's trigger does.
    assert list(refusal.format_problems(Run(dag, "test", params))) == [name]
    with pytest.raises(SetupError, match=said):
        loading.resolved_params(dag, {name: value})


@pytest.mark.parametrize(
    ("conf", "said"),
    [
        ({"epochs": "5"}, '"5" is of the wrong type; give a whole number.'),
        ({"epochs": 0}, "0 is out of range; give at least 1."),
        ({"keep": "always"}, 'is not a choice; give "never" or "on_failure".'),
        ({"image": ""}, "give at least 1 character."),
    ],
)
def test_the_command_says_plainly_what_breaks_a_schema(conf, said):
    with pytest.raises(SetupError, match=said):
        loading.resolved_params(bundled("mcad_mnist"), conf)
