import pytest

from nightrig.errors import SetupError
from nightrig.kube import manifests


def load(key="template", **metadata):
    job = {"apiVersion": "batch/v1", "kind": "Job", "spec": {key: {"metadata": metadata, "spec": {"containers": []}}}}
    return manifests.load({"apiVersion": "x.io/v1", "kind": "Thing", "metadata": {"name": "a"}, "spec": {"run": job}})


@pytest.mark.parametrize("field", ["labels", "annotations"])
@pytest.mark.parametrize("name", ["two words", "", "a/b/c", "/a", "a_b/c", "-a", "a" * 64, "größe", "a\n"])
def test_a_name_that_kubernetes_refuses_is_refused_with_its_place(field, name):
    with pytest.raises(SetupError, match=rf"in Thing/a, spec\.run\.spec\.template\.metadata\.{field} has the name"):
        load(**{field: {name: "x"}})


@pytest.mark.parametrize("value", ["two words", "a/b", "a" * 64, 7, True])
def test_so_is_a_labels_value(value):
    with pytest.raises(SetupError, match="has a value for 'team'"):
        load(labels={"team": value})


def test_valid_names_placeholders_and_patterns_are_accepted():
    labels = {"example.com/A_b.c": "", "rate": "${trialParameters.rate}", "a" * 63: None}
    assert load(labels=labels, annotations={"Example.com/note": "any text, of any length" * 9})
    assert load("pattern", labels={"team": "?*"})
