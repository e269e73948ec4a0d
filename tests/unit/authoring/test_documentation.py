import functools
import json

import pytest
from airflow.sdk import task, task_group
from airflow.serialization.serialized_objects import DagSerialization

from nightrig import (
    ApplyOperator,
    ConditionSensor,
    ExecOperator,
    HttpProbeOperator,
    LogSensor,
    PatchOperator,
    PrepareOperator,
    RejectionOperator,
    VerifyOperator,
    for_each,
    paths,
    scenario,
)
from nightrig.authoring.documentation import as_markdown
from nightrig.runner import loading
from nightrig.runner.messages import Source

SECRET = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}, "stringData": {"a": "CANARY-one"}}
YAML = """
    kind: Secret
    metadata:
      name: other
    stringData: {a: CANARY-two}
"""


class Judge:
    def __call__(self):
        return True


def is_steady(pod, limit):
    """No container restarted. More detail."""


def build():
    @scenario(checks={"A": "It <b>works</b> | *well*"}, auto_register=False)
    def explained():
        """The author's words."""
        secret = ApplyOperator(task_id="secret", check="A", manifest=SECRET, doc_md="Mine.").output
        ApplyOperator(task_id="text", manifest=[YAML, "web.yaml"])
        PatchOperator(task_id="patch", resource=secret, patch={"stringData": {"a": "CANARY-3"}, "immutable": True})
        ConditionSensor(task_id="data", resource=secret, until="jsonpath={.data.a}=CANARY-4", timeout=600)
        ConditionSensor(task_id="cel", resource=secret, until="self.spec.password == 'CANARY-5'")
        steady = functools.partial(is_steady, limit=1)
        ConditionSensor(task_id="pods", resource="pods", selector={"app": "web"}, count=2, until=steady, stable_for=5)
        ConditionSensor(task_id="wrong", resource=object(), until=[None], timeout="soon")
        ExecOperator(task_id="exec", resource="deploy/db", command="mysql -pCANARY-6", container="main")
        HttpProbeOperator(task_id="probe", url="https://me:CANARY-7@web/hook/CANARY-8?a=CANARY-9")
        RejectionOperator(task_id="reject", manifest=SECRET, message="denied")
        LogSensor(task_id="log", resource="pod/db", pattern="CANARY-one")
        VerifyOperator(task_id="object", verify=Judge())
        names = PrepareOperator(task_id="names", prepare=lambda: ["a"]).output
        ConditionSensor.partial(task_id="mapped", check="A", until="delete", timeout=9).expand(resource=names)
        ExecOperator.partial(task_id="mapped_whole", resource=secret).expand_kwargs(names)
        task(is_steady, task_id="foreign").partial(limit=1).expand(pod=names)

        @task_group
        def group(pod):
            LogSensor(task_id="log", resource=pod, pattern="up")

        group.expand(pod=names)

        @for_each(["x"])
        def listed(name):
            ConditionSensor(task_id="wait", check="A", resource=f"job/{name}", until="condition=Complete")

        @for_each("nodes", selector="gpu")
        def found(node):
            ApplyOperator(task_id="pod", manifest={"kind": "Pod", "metadata": {"name": node}})

    return explained()


@pytest.fixture(scope="module")
def stored():
    """The DAG as Airflow's pages get it."""
    return DagSerialization.from_dict(DagSerialization.to_dict(build()))


@pytest.mark.parametrize(
    ("task_id", "said"),
    [
        ("secret", "Mine.\n\nCheck A: It \\<b\\>works\\</b\\> \\| \\*well\\*.\n\nCreates Secret/db."),
        ("text", "Creates Secret/other and the objects in web.yaml. It serves no check of its own."),
        ("patch", "Patches Secret/db, setting stringData.a and immutable to true."),
        ("data", "Waits up to 10 min for Secret/db to have the expected value in .data.a."),
        ("pods", 'exactly 2 of the pods labelled app=web to reach the state "No container restarted", and to stay so'),
        ("exec", "Runs mysql (its arguments are not shown) in the container main of a running pod of deploy/db."),
        ("probe", "Sends GET requests to `https://web/…` from a new pod, for up to 60 s, until one gets status 200."),
        ("reject", "Submits Secret/db as a dry run, and passes if the server refuses it with a message that matches"),
        ("log", "Waits up to 300 s for pod/db to log a line that matches"),
        ("object", "Passes if the function Judge finds nothing wrong."),
        ("mapped", "Waits up to 9 s for this repetition's resource to be gone."),
        ("mapped_whole", "Runs a command (this repetition's command) in a running pod of Secret/db."),
        ("group.log", "a pod of this repetition's pod to log a line that matches /up/."),
        ("foreign", 'Calls the function is_steady ("No container restarted").'),
        ("listed.x.wait", "Check A \\[x\\]: It"),
        ("found_values", "the steps of found are repeated: the names of the nodes labelled gpu."),
        ("found.pod", "Creates the Pod named by this repetition's value."),
        ("cleanup", "waiting up to 180 s for them to go, and then its namespace."),
        ("verdict", "Joins the results of all tasks into checks"),
    ],
)
def test_a_task_says_what_it_does(stored, task_id, said):
    assert said in stored.task_dict[task_id].doc_md


def test_the_dag_lists_its_checks_after_the_authors_words(stored):
    table = "| Check | Title |\n| --- | --- |\n| A | It \\<b\\>works\\</b\\> \\| \\*well\\* |"
    assert stored.doc_md == f"The author's words.\n\n{table}"


def test_docs_have_no_credential_and_no_address(stored):
    docs = json.dumps([each.doc_md for each in stored.tasks])
    assert [each for each in ("CANARY", " at 0x") if each in docs] == []


def test_describing_a_mapped_task_adds_no_task_and_no_dependency():
    dag = build()
    assert dag.task_dict["mapped"].upstream_task_ids == {"names"}
    assert dag.task_dict["mapped_whole"].upstream_task_ids == {"names", "secret"}


@pytest.mark.parametrize(
    ("text", "markdown"),
    [
        ("![a](b)\n# _c_ d_e &amp;", "!\\[a\\](b) # \\_c\\_ d_e \\&amp;"),
        ("See www.a.example or me@a.example.", "See `www.a.example` or `me@a.example`."),
    ],
)
def test_text_stays_text(text, markdown):
    assert as_markdown(text) == markdown


@pytest.mark.parametrize("name", paths.dag_names())
def test_a_bundled_dag_is_described_whole_and_alike_at_each_parse(name):
    first, second = (loading.Loader().scenarios(Source(file=paths.dag_file(name)))[0] for _ in range(2))
    assert DagSerialization.to_dict(first) == DagSerialization.to_dict(second)
    assert all(f"| {check} |" in first.doc_md for check in loading.spec_of(first).checks)
    vague = ("cannot be told", "the given", "unnamed function", "its function")
    assert [each.doc_md for each in first.tasks if any(words in each.doc_md for words in vague)] == []
