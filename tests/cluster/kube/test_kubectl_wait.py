"""A condition holds for the objects for which `kubectl wait` says so."""

import random
import re
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from nightrig.errors import SetupError
from nightrig.kube.waits import conditions
from tests.support import clusters, kubectl

TEXTS = ["on", "off", "On", " on ", "a b", "a==b", "it's", "(x)", "é", "3", "true", ""]
VALUES = [*TEXTS, 0, 3, -3, 10**6, 0.5, 1e-5, 1234567.5, 1e21, True, False, None]
KEYS = ["phase", "a-b", "a_b", "0", "example.com/name", "a:b", "ünï", "a*"]
CONDITIONS = [
    [{"type": "Ready", "status": "True"}, {"type": "example.com/In sync", "status": "Unknown"}],
    [{"type": "ready", "status": "FALSE"}, {"type": "Ready", "status": "True"}],
    [{"type": "Ready"}, {"type": "Ready", "status": "True"}],
    [{"type": "Ready", "status": "True", "observedGeneration": 0}],
    [{"type": "Ready", "status": "True", "observedGeneration": 1}],
    [{"type": "Ready", "status": "True"}],
    [{"type": "Ready", "status": "Degraded"}],
    [],
]
READY_BY_PATH = 'jsonpath={.status.conditions[?(@.type=="Ready")].status}=True'
CHOSEN = [
    *("create", "CREATE", "delete", "Delete"),
    *("condition=Ready", "condition=READY=true", "condition=Ready=False", "condition=Ready=degraded"),
    *("condition=example.com/in sync=unknown", "condition=Absent=False"),
    *(f"jsonpath={{.status.fixed.{key}}}={value}" for key, value in [("small", "1e-05"), ("large", "1.2345675e+06")]),
    *(f"jsonpath=status.fixed.{each}" for each in ("none", "none=<nil>", "none=nil", "small=0.00001", "empty=' '")),
    *(f"jsonpath=status.fixed.{each}" for each in ("whole=1000000", "whole=1e+06", "yes=true", "yes=True", "empty")),
    READY_BY_PATH,
    'jsonpath={.status.items[?(.name=="x")]}',
    r'jsonpath={.status.items[?(.name=="\x78")].name}=x',
    "jsonpath=.status.items[?(@.tags[0]=='a)')].tags[-1]",
    "jsonpath={.status.items[?(@.name==@.value)].name}",
    "jsonpath={.status.items[].name}=x",
    "jsonpath={.status.items[0,0:0].name}=x",
    "jsonpath={.status['absent', 'fixed'].yes}=true",
    "jsonpath={ .status.fixed}",
    "jsonpath={.status .fixed @.yes }",
    "jsonpath={..only}=one",
    "jsonpath=status..only=one",
    "jsonpath={.status.fixed.single.*}=one",
]


def sample(number, rng):
    names = rng.sample(["x", "y", "a b", "it's"], rng.randint(1, 3))
    items = [
        {"name": name, "size": size, "ratio": size + 0.5, "ready": rng.random() < 0.5, "value": rng.choice(VALUES[:3])}
        | ({"tags": ["a)", "b"], "value": name} if index == number % 4 else {})
        for index, (name, size) in enumerate(zip(names, rng.sample(range(4), 3), strict=False))
    ]
    fixed = {"small": 1e-5, "large": 1234567.5, "whole": 10**6, "none": None, "empty": "", "yes": True}
    return {
        "metadata": {"name": f"sample{number}"},
        "status": {
            "conditions": CONDITIONS[number],
            "observedGeneration": 0 if number in (4, 5) else 1,
            "fixed": {**fixed, "single": {"only": "one"}},
            "items": items,
            "map": {key: rng.choice(VALUES) for key in KEYS if rng.random() < 0.8},
        },
    }


def random_condition(rng, samples):
    """A path in one of its spellings, mostly with a value that some object has there."""
    status = rng.choice(samples)["status"]
    if rng.random() < 0.4:
        key, value = rng.choice(list(status["map"].items()))
        escaped = key.replace(".", "\\.")
        path = "status" + rng.choice([".map", "['map']"]) + rng.choice([f".{escaped}", f"['{escaped}']"])
    else:
        item, this, blank = rng.choice(status["items"]), rng.choice(["@", ""]), rng.choice(["", " "])
        quoted = rng.choice([f'"{item["name"]}"', "'" + item["name"].replace("'", "\\'") + "'"])
        tests = [
            *[("name", "==", quoted)] * 3,
            ("name", rng.choice("<>"), quoted),
            ("size", rng.choice(["==", "<", ">"]), item["size"]),
            ("ratio", rng.choice(["==", "<", ">"]), item["ratio"]),
            ("ready", "==", str(item["ready"]).lower()),
            ("tags", "", ""),
        ]
        subscripts = [f"?({this}.{field}{blank}{sign}{blank}{right})" for field, sign, right in tests]
        subscript = rng.choice([*subscripts, "0", "1", "-1", "-2", ":1", "-1:", "1:2", "::3", "*"])
        field = rng.choice(["name", "size", "ratio", "ready", "value"])
        path, value = f"status.items[{subscript}].{field}", item[field]
    text = str(value).lower() if isinstance(value, bool) else str(value)
    text = text.replace("1234567.5", "1.2345675e+06")  # We take both spellings, and kubectl only this one.
    ending = rng.choice(["", f"={text}", f"={text}", f"='{text}'", f'="{text}"', f"= {text}"]) if text else ""
    return "jsonpath=" + rng.choice(["{.%s}", "{%s}", ".%s", "%s"]) % path + ending


@pytest.fixture(scope="module")
def stored(sandbox):
    """The kind's name, and the objects as the server gives them. Only a custom resource may have any status."""
    group, rng = f"w{uuid.uuid4().hex[:8]}.test.nightrig.io", random.Random(1)
    name = f"samples.{group}"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": group,
        "scope": "Cluster",
        "names": {"plural": "samples", "kind": "Sample"},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
    }
    definition = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "spec": spec}
    clusters.create(sandbox, {**definition, "metadata": {"name": name}})
    try:
        deadline = time.monotonic() + 120
        while (listing := kubectl.run(sandbox, "get", name)).returncode:  # Discovery lags behind Established.
            assert time.monotonic() < deadline, listing.stderr
            time.sleep(0.2)
        head = {"apiVersion": f"{group}/v1", "kind": "Sample"}
        clusters.create(sandbox, *(head | sample(number, rng) for number in range(len(CONDITIONS))))
        yield name, clusters.get(sandbox, name)["items"]
    finally:
        sandbox.kubectl("delete", f"crd/{name}")


def kubectl_verdicts(sandbox, kind, condition):
    """By name, for the objects that it judges. It gives up on several values, or an index out of range."""
    result = kubectl.run(sandbox, "wait", kind, "--all", "--timeout=0", f"--for={condition}")
    met = re.findall(r"/(sample\d) condition met", result.stdout)
    unmet = re.findall(r"(?:condition not met for|timed out waiting for the condition on) \S*(sample\d)", result.stderr)
    return dict.fromkeys(met, True) | dict.fromkeys(unmet, False)


def our_verdicts(condition, samples):
    try:
        # kubectl looks at the generation only for condition=.
        parsed = conditions.parse(condition, {}, allow_stale=condition.startswith("jsonpath"))
    except SetupError as error:
        return str(error)
    return {each["metadata"]["name"]: parsed.read(each).holds for each in samples}


@pytest.mark.parametrize(("seed", "count"), [(1, 60), pytest.param(2, 600, marks=pytest.mark.soak)])
def test_a_condition_holds_where_kubectl_wait_says_so(sandbox, stored, seed, count):
    (kind, samples), rng = stored, random.Random(seed)
    cases = [*CHOSEN, *(random_condition(rng, samples) for _ in range(count))]
    with ThreadPoolExecutor(4) as pool:
        theirs = dict(zip(cases, pool.map(lambda each: kubectl_verdicts(sandbox, kind, each), cases), strict=True))
    disagreements = {}
    for condition, verdicts in theirs.items():
        ours = our_verdicts(condition, samples)
        if verdicts and (isinstance(ours, str) or not verdicts.items() <= ours.items()):
            disagreements[condition] = {"ours": ours, "kubectl": verdicts}
    # sample2 lists Ready twice, once with no status. kubectl passes over an item that lacks the field, and we do not.
    stricter = disagreements.pop(READY_BY_PATH)
    assert stricter["kubectl"].items() - stricter["ours"].items() == {("sample2", True)}
    assert disagreements == {}
    assert [each for each in CHOSEN if not theirs[each]] == []
    every = [verdict for verdicts in theirs.values() for verdict in verdicts.values()]
    assert min(every.count(True), every.count(False)) > len(cases)
