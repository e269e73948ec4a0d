import pytest

from nightrig.errors import SetupError
from nightrig.kube.waits import conditions, pulls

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
        ('jsonpath={.status.conditions[?(.type=="Ready")].status}=True', True),
        ("--for jsonpath=status.phase=Running", True),
        ("jsonpath='.status.phase'=Running", True),
        ("jsonpath='{.status.phase}=Running'", True),
        ('jsonpath=.status.conditions[?(.type!="Failed")].status=True', True),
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


@pytest.mark.parametrize(
    ("condition", "holds"),
    [
        ("{$.status.phase}=Running", True),
        ("'{.status.phase}'==\"Running\"", True),
        ("{['status']['phase']}=Running", True),
        ("{.metadata.labels['app.kubernetes.io/name']}=web", True),
        ('{.metadata.labels["app.kubernetes.io/name"]}=web', True),
        ("{.status.message}=a=b {c}", True),
        ("{.status.message}=a=c", False),
        ("{.status.ratio}=1234567.5", True),
        ("{.status.ports}=[80, 443]", True),
        ("{.status.ports[?(@ >= 100.5)]}=443", True),
        ("{.status.conditions[?(@.type=='Failed' && @.status=='False')]}", True),
        ("{.status.conditions[?(@.type =~ /Fa.*/)].status}=False", True),
        ("{.status.conditions[?(@.observedGeneration!=1)].type}=Synced", False),
        ("{.status.conditions[?@.type=='Ready'].status}=True", True),
        ("{.status.conditions[?(@.observedGeneration<$.metadata.generation)].type}=Synced", True),
        ("{.status.conditions[7].type}", False),
        ("{.status.conditions[*].status}=True", False),
        ("{.status.conditions[0,2].status}=True", True),
        ("{.status.conditions[*].status}", True),
    ],
)
def test_paths_and_values_that_kubectl_does_not_take_work_too(condition, holds):
    pod = {**POD, "status": {**POD["status"], "message": "a=b {c}", "ratio": 1234567.5, "ports": [80, 443]}}
    assert conditions.parse(f"jsonpath={condition}", {}).read(pod).holds is holds


@pytest.mark.parametrize(
    ("path", "message"),
    [("{.a[?(@.type==Ready)]}", "Ready needs quotes"), ("{.a[1.5]}", "not an index"), ("{.a 'b'}", "unexpected")],
)
def test_a_path_that_selects_no_field_is_refused_with_the_reason(path, message):
    with pytest.raises(SetupError, match=message):
        conditions.parse(f"jsonpath={path}", {})


def test_args_in_a_path_or_a_value_are_not_the_tasks():
    conditions.validate("jsonpath=args.first=args.second", [])
    with pytest.raises(SetupError, match="not in args="):
        conditions.validate("args.first == 1", [])


@pytest.mark.parametrize(
    "source",
    ["", "Ready", "condition=", "condition=Ready=", "jsonpath=", "jsonpath={.a", "jsonpath=.a=", "self.a ==", 5],
)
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
        conditions.validate(source, ["limit"])


def test_a_report_quotes_a_users_docstring_and_never_ours():
    def is_lit(lamp):
        """The lamp is lit.

        More.
        """

    assert conditions.parse(is_lit, {}).text == "The lamp is lit"
    assert conditions.parse(pulls.has_failed, {}).text == "has_failed"
    assert conditions.parse(conditions.never, {}).text == "no condition of fail_on"
