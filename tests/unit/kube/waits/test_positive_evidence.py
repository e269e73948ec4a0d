"""A wait is met only on evidence, and says what it cannot vouch for."""

import asyncio
import concurrent.futures
import copy
import functools
import json
import re

import pytest
import yaml

from nightrig.errors import SetupError
from nightrig.kube.api.kinds import POD, Target
from nightrig.kube.waits import conditions
from nightrig.kube.waits.progress import Progress
from nightrig.kube.waits.spec import EndReason, Wait
from nightrig.runtime import functions

ON_THE_STATUS = [
    "condition=Ready",
    "self.status.phase == 'Ready'",
    "self['status']['phase'] == 'Ready'",
    "!has(self.status.failed)",
    "self.status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')",
    "jsonpath={.status.phase}=Ready",
    "jsonpath=status.phase",
    "jsonpath={['status'].phase}=Ready",
    "jsonpath={..phase}=Ready",
    lambda obj: obj["status"]["phase"] == "Ready",
    lambda obj: not obj.get("status", {}).get("failed"),
    lambda obj: '"Ready"' in json.dumps(obj),
    lambda obj: copy.deepcopy(obj)["status"]["phase"] == "Ready",
    lambda obj: obj["spec"] and copy.deepcopy(obj)["status"]["phase"] == "Ready",
    lambda obj: obj["spec"] and '"Ready"' in json.dumps(obj),
    lambda obj: "phase: Ready" in yaml.safe_dump(obj["status"]),
    lambda obj: "python" not in yaml.dump(obj),
]
READY = {"type": "Ready", "status": "True"}


def model(generation=2, conditions=(READY,), **status):
    metadata = {"name": "a", "uid": "a", "resourceVersion": str(generation), "generation": generation}
    status = {"phase": "Ready", "conditions": list(conditions), **status}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"image": "new"}, "status": status}


def watch(*states, until="create", target=None, **options):
    wait = Wait(target=target or Target(POD, name="a"), until=[until], deadline=100, **options)
    progress = Progress(wait)
    progress.listed(states[:1], "1", 0)
    for now, state in enumerate(states[1:], start=1):
        progress.changed("MODIFIED", state, now)
    progress.known_complete(until=50)
    return progress.outcome or progress.time_out()


@pytest.mark.parametrize("until", ON_THE_STATUS)
@pytest.mark.parametrize(
    "spelling",
    [
        lambda seen: model(observedGeneration=seen),
        lambda seen: model(observedGeneration=str(seen)),
        lambda seen: model(observed_generation=seen),
        lambda seen: model(lastObservedGeneration=float(seen)),
        lambda seen: model(conditions=[READY | {"observedGeneration": seen}]),
        lambda seen: model(conditions=[READY | {"observedGeneration": str(seen)}]),
    ],
)
def test_a_status_for_an_older_generation_meets_nothing(until, spelling):
    stale = watch(spelling(1), until=until)
    assert stale.ending is EndReason.TIMED_OUT
    assert "for generation 1 of 2" in stale.last_seen
    assert "allow_stale_status=True" in stale.summary
    assert watch(spelling(1), spelling(2), until=until).ending is EndReason.MET
    assert watch(spelling(1), until=until, allow_stale_status=True).ending is EndReason.MET


@pytest.mark.parametrize(
    "until", ["create", "self.spec.image == 'new'", "jsonpath={.spec.image}=new", lambda obj: obj["spec"]["image"]]
)
def test_a_wait_on_the_spec_ignores_a_stale_status(until):
    assert watch(model(observedGeneration=1), until=until).ending is EndReason.MET


@pytest.mark.parametrize(
    ("kind", "ending"), [("Ready", EndReason.TIMED_OUT), ("Synced", EndReason.MET)], ids=["stale", "current"]
)
@pytest.mark.parametrize(
    "template",
    [
        "self.status.parents[0].conditions.exists(c, c.type == '%s' && c.status == 'True')",
        "jsonpath={.status.parents[*].conditions[?(@.type=='%s')].status}=True",
    ],
)
def test_one_condition_may_lag_behind_the_others(template, kind, ending):
    listed = [READY | {"observedGeneration": 1}, {"type": "Synced", "status": "True", "observedGeneration": 2}]
    assert watch(model(conditions=[], parents=[{"conditions": listed}]), until=template % kind).ending is ending


def test_a_generation_that_is_a_hash_does_not_lag():
    assert watch(model(observedGeneration="76bbb58f74"), until=ON_THE_STATUS[1]).ending is EndReason.MET


def test_a_fail_on_is_not_cleared_by_a_stale_status():
    options = {"fail_on": ["self.status.phase == 'Failed'"], "stable_for": 1}
    assert "generation 1 of 2" in watch(model(observedGeneration=1), **options).summary
    assert watch(model(observedGeneration=1), model(observedGeneration=2), **options).ending is EndReason.MET


async def coroutine(obj):
    return False


def generator(obj):
    yield False


async def async_generator(obj):
    yield False


class AsyncCallable:
    async def __call__(self, obj):
        return False


LAZY = [
    *(coroutine, generator, async_generator, functools.partial(coroutine), AsyncCallable()),
    lambda obj: asyncio.sleep(0, False),
    lambda obj: (each for each in [False]),
    lambda obj: map(bool, [0]),
    lambda obj: filter(None, []),
    lambda obj: obj.get,
    lambda obj: concurrent.futures.Future(),
    lambda obj: [False, False],
    lambda obj: "False",
    lambda obj: ["True", "False"],
    lambda obj: {"a": False}.values(),
]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("function", LAZY)
def test_a_result_that_is_merely_truthy_is_an_error(function):
    for is_failure in (False, True):
        with pytest.raises(SetupError, match=r"never run|is true"):
            conditions.parse(function, {}, is_failure=is_failure).read(model())
    with pytest.raises(SetupError, match="is true"):
        functions.judge(function, function(model()), [])


@pytest.mark.parametrize("result", [True, 3, "10.0.0.1", {"ready": False}, [READY], re.match("a", "a")])
def test_a_value_that_was_found_still_meets_a_condition(result):
    assert watch(model(), until=lambda obj: result).ending is EndReason.MET


@pytest.mark.parametrize(
    "expression",
    [
        "1 / self.status.count > 0",
        "self.status.phase == 3",
        "self.status.absent == 1 || self.status.phase > 3",
        "int(self.status.phase) > 1",
        "self.status.count.startsWith('a')",
        "self.status.phase.reason == 'a'",
        "self.status.conditions.type == 'Failed'",
        "self.status.conditions.exists(c, c.type > 1)",
        "self.status.count.exists(c, c > 1)",
    ],
)
def test_a_fail_on_that_errs_is_an_error(expression):
    outcome = watch(model(count=0), fail_on=[expression])
    assert outcome.ending is EndReason.BROKEN
    assert expression in outcome.summary


@pytest.mark.parametrize(
    ("fail_on", "field"),
    [
        ("self.status.phse == 'Failed'", ".status.phse"),
        ("self.status.phse > 1 || self.status.phse < 0", ".status.phse"),
        ("has(self.status.phse) && self.status.phse > 1", ".status.phse"),
        ("self.status.phse == 'a' ? true : false", ".status.phse"),
        ("self.status.conditions.exists(c, c.tpye == 'Failed')", ".status.conditions[*].tpye"),
        ("self.status.conditions.filter(c, c.tpye == 'Failed').size() > 0", ".status.conditions[*].tpye"),
        ("jsonpath={.status.phse}=Failed", ".status.phse"),
        ("condition=Faild", "condition Faild"),
        (lambda obj: obj["status"]["phse"] == "Failed", ".status.phse"),
        (lambda obj: obj["status"].get("phse") == "Failed", ".status.phse"),
        (lambda obj: any("raeson" in each for each in obj["status"]["conditions"]), ".status.conditions[*].raeson"),
    ],
)
def test_a_wait_that_passes_names_the_fields_that_were_never_present(fail_on, field):
    outcome = watch(model(), fail_on=[fail_on])
    assert (outcome.ending, outcome.notes) == (EndReason.MET, [f"Never present in Pod/a: {field}."])


def test_a_field_that_was_present_once_is_not_named():
    outcome = watch(model(failed=0), model(), fail_on=["self.status.failed > 0"], stable_for=5)
    assert (outcome.ending, outcome.notes) == (EndReason.MET, [])


CONTAINERS = [
    {"name": "a", "state": {"running": {}}, "limits": {"example.com/gpu": 1}},
    {"name": "b", "state": {"running": {}}},
    {"name": "c", "state": {"terminated": {"reason": "Completed"}}},
    {"name": "d", "state": {"terminated": {"reason": "Error"}}},
]


@pytest.mark.parametrize(
    "fail_on",
    [
        "jsonpath={.status.containers[*].state.terminated.reason}=Error",
        "jsonpath={..reason}=Error",
        "self.status.containers.exists(c, c.state.terminated.reason == 'Error')",
        "self.status.containers.filter(c, c.state.terminated.reason == 'Error').size() > 0",
        "self.status.containers.map(c, c.state.terminated.reason).exists(r, r == 'Error')",
    ],
)
def test_fail_on_fires_if_any_item_matches(fail_on):
    assert watch(model(containers=CONTAINERS), fail_on=[fail_on]).ending is EndReason.FAILED
    assert watch(model(containers=CONTAINERS[:3]), fail_on=[fail_on]).ending is EndReason.MET


@pytest.mark.parametrize(
    "path",
    [
        "{.status.containers[*].state.running}",
        "{.status.containers[0:].state.running}",
        "{.status.containers.*.state.running}",
        "{.status.containers[?(@.name!='b')].state.running}",
        "{.status.containers[*].limits['example.com/gpu']}=1",
    ],
)
def test_until_needs_every_item_to_match(path):
    outcome = watch(model(containers=CONTAINERS), until=f"jsonpath={path}")
    assert outcome.ending is EndReason.TIMED_OUT
    assert re.search(r"absent from \d more", outcome.last_seen)
    assert watch(model(containers=CONTAINERS[:1]), until=f"jsonpath={path}").ending is EndReason.MET


def test_a_function_that_a_healthy_item_stops_does_not_pass_unremarked():
    def has_crashed(obj):
        return any(each["state"]["terminated"]["reason"] == "Error" for each in obj["status"]["containers"])

    (note,) = watch(model(containers=CONTAINERS), fail_on=[has_crashed]).notes
    assert ".status.containers[*].state.terminated in every item" in note
    assert watch(model(containers=CONTAINERS[2:3]), fail_on=[has_crashed]).notes == []


def test_a_deletion_of_something_never_seen_passes_and_says_so():
    outcome = watch(until="delete")
    assert outcome.ending is EndReason.MET
    assert "Never saw Pod/a" in outcome.notes[0]
    assert watch(until="delete", target=Target(POD, name="a", uids=("a",))).notes == []
