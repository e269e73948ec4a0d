import pytest

from nightrig.errors import SetupError
from nightrig.kube.waits import conditions

POD = {
    "kind": "Pod",
    "metadata": {"name": "web", "generation": 2, "labels": {"app.kubernetes.io/name": "web"}},
    "status": {
        "phase": "Running",
        "restarts": 3,
        "conditions": [
            {"type": "Ready", "status": "True"},
            {"type": "Failed", "status": "False"},
            {"type": "Synced", "status": "True", "observedGeneration": 1},
        ],
    },
}


@pytest.mark.parametrize(
    ("source", "holds"),
    [
        ("condition=Ready", True),
        ("--for=condition=ready", True),
        ("condition=Ready=False", False),
        ("condition=Failed", False),
        ("condition=Failed=false", True),
        ("condition=Absent=False", False),
        ("condition=Synced", False),
        ("jsonpath={.status.phase}=Running", True),
        ("jsonpath='{.status.phase}'=Pending", False),
        ("jsonpath={.status.restarts}=3", True),
        ("jsonpath={.status.podIP}", False),
        ('jsonpath={.status.conditions[?(@.type=="Ready")].status}=True', True),
        (r"jsonpath={.metadata.labels.app\.kubernetes\.io/name}=web", True),
        ("self.status.restarts > args.limit", True),
        ("self.status.conditions.all(c, c.status == 'True')", False),
        ("self.status.absent != 1", False),
        ("!has(self.status.absent)", True),
        (lambda pod, limit: pod["status"]["restarts"] > limit, True),
        (lambda pod: pod["spec"]["absent"] != 1, False),
    ],
)
def test_a_condition_holds_or_not(source, holds):
    assert conditions.parse(source, {"limit": 2}).read(POD).holds is holds


@pytest.mark.parametrize("source", ["", "Ready", "condition=", "condition=Ready=yes", "jsonpath=.a", "self.a ==", 5])
def test_text_that_is_no_condition_is_refused_at_once(source):
    with pytest.raises(SetupError, match=r"Write"):
        conditions.parse(source, {})


@pytest.mark.parametrize("source", ["self.status.phase", "self.status.phase > 3", lambda pod: 1 / 0])
def test_a_condition_that_can_never_be_judged_is_an_error_and_not_a_timeout(source):
    with pytest.raises(SetupError):
        conditions.parse(source, {}).read(POD)


@pytest.mark.parametrize("source", ["self.status.restarts == args.limt", lambda pod, limt: True])
def test_a_mistyped_arg_is_refused(source):
    with pytest.raises(SetupError, match="Did you mean 'limit'"):
        conditions.vet(source, ["limit"])
