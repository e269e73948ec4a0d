import pytest

from nightrig.rehearsal import crds

TEXT = {"type": "string"}


def record(required=(), **fields):
    return {"type": "object", "properties": fields, "required": list(required)}


def crd(*versions, name="lamps.example.com", **spec):
    metadata = {"name": name}
    return {"kind": "CustomResourceDefinition", "metadata": metadata, "spec": {"versions": list(versions), **spec}}


def version(name="v1", spec=TEXT, *, served=True, storage=True):
    return {"name": name, "served": served, "storage": storage, "schema": {"openAPIV3Schema": record(spec=spec)}}


def changes(before, after):
    return [(each.change, each.version, each.field, each.detail) for each in crds.differences(before, after)]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (record(a=TEXT), record(a={**TEXT, "description": "new words"}), []),
        (record(), record(["b"], a=record(["x"], x=TEXT), b=TEXT), [
            ("field newly required", "spec.b", ""), ("field added", "spec.a", ""), ("field added", "spec.b", ""),
        ]),
        (record(a=record(x=TEXT, y=TEXT)), record(), [("field removed", "spec.a", "")]),
        (record(["a"], a=TEXT), record(a=TEXT), []),
        (
            {"type": "array", "items": {"type": "object", "additionalProperties": record(a=TEXT)}},
            {"type": "array", "items": {"type": "object", "additionalProperties": record(["a"], a=TEXT)}},
            [("field newly required", "spec[].*.a", "")],
        ),
        (TEXT, {"x-kubernetes-int-or-string": True}, [("field type changed", "spec", "string to integer or string")]),
        (TEXT, {**TEXT, "default": "on"}, [("field default changed", "spec", 'none to "on"')]),
        (TEXT, {**TEXT, "enum": ["on"]}, [("field values restricted", "spec", 'only "on"')]),
        ({"enum": ["a", "b"]}, {"enum": ["b", "c"]}, [("field values restricted", "spec", 'no longer "a"')]),
        ({**TEXT, "enum": ["a"]}, {**TEXT, "enum": ["a", "b"]}, []),
    ],
)  # fmt: skip
def test_fields(old, new, expected):
    found = changes([crd(version(spec=old))], [crd(version(spec=new))])
    assert found == [(change, "v1", field, detail) for change, field, detail in expected]


def test_a_new_storage_version_and_one_that_is_no_longer_served():
    new = crd(version(served=False, storage=False), version("v2"), conversion={"strategy": "Webhook"})
    assert changes([crd(version())], [new]) == [
        ("storage version changed", "", "", "v1 to v2"),
        ("conversion changed", "", "", "None to Webhook"),
        ("version removed", "v1", "", ""),
        ("version added", "v2", "", ""),
    ]


def test_whole_crds_come_and_go_and_other_objects_are_ignored():
    other = {"kind": "Service", "metadata": {"name": "a"}}
    found = crds.differences([crd(version(), name="z"), other], [crd(version(), name="a")])
    assert [(each.crd, each.change) for each in found] == [("z", "CRD removed"), ("a", "CRD added")]
