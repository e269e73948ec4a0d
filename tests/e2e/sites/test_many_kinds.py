"""A cluster with many kinds that have nothing to do with the run, far away."""

import json
import time

import pytest

from nightrig.kube.api import kubeconfig
from tests.support import clusters, production

GROUP = f"g0.{production.UNRELATED_GROUP}"
FAMILY = """
from nightrig import ApplyOperator, DeleteOperator, VerifyOperator, scenario

def titles(parent, dependants):
    return "Owns: " + " ".join(sorted(each["kind"] + "/" + each["metadata"]["name"] for each in dependants))

@scenario(checks={"F1": "They are made", "F2": "They are seen", "F3": "They go"}, dependant_kinds=%r)
def family():
    for name in %r:
        body = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}}
        made = ApplyOperator(task_id=f"make_{name}", check="F1", manifest=body)
        seen = VerifyOperator(task_id=f"see_{name}", check="F2", subject=name, resource=made.output, verify=titles)
        DeleteOperator(task_id=f"delete_{name}", check="F3", subject=name, resource=seen.output, timeout=3)

family()
"""


@pytest.fixture(scope="module", autouse=True)
def _kinds(sandbox):
    with production.unrelated_kinds(sandbox, 20):
        yield


@pytest.fixture
def namespace(sandbox):
    with clusters.new_namespace(sandbox) as name:
        yield name


def thing(kind, name, namespace, **metadata):
    version = "v1" if kind == "ConfigMap" else f"{GROUP}/v1"
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name, "namespace": namespace, **metadata}}


def owned_by(owner):
    reference = {key: owner[key] for key in ("apiVersion", "kind")}
    return [reference | {key: owner["metadata"][key] for key in ("name", "uid")}]


def create(sandbox, body):
    return json.loads(sandbox.kubectl("create", "-f-", "-ojson", stdin=json.dumps(body)))


class Controller(production.DistantServer):
    """Gives the run's ConfigMap `first` dependants, as an operator would, before the run next hears from the server."""

    def __init__(self, sandbox, folder, namespace, reconcile, latency=0.0):
        super().__init__(sandbox.kubeconfig, folder, latency)
        self._admin, self._namespace, self._reconcile = (
            kubeconfig.open_cluster(sandbox.kubeconfig),
            namespace,
            reconcile,
        )

    def arrives(self, verb, address):
        if self._reconcile and address == "/api":  # Each task begins with discovery.
            parent = self._admin.get(self._admin.kinds.named("configmaps"), self._namespace, "first")
            if parent:
                reconcile, self._reconcile = self._reconcile, None
                reconcile(parent)
        super().arrives(verb, address)


def run(nightrig, server, namespace, dependant_kinds, names=("first",), **conf):
    (nightrig.folder / "family.py").write_text(FAMILY % (dependant_kinds, names))
    return nightrig(
        "run", "family.py", "--kubeconfig", server.kubeconfig, "--conf", json.dumps({"namespace": namespace, **conf})
    )


def summaries(result):
    return {step.task_id: step.summary for step in result.record("family").steps}


def test_an_unrelated_kind_is_listed_twice_and_what_hides_among_them_is_still_removed(
    sandbox, nightrig, namespace, tmp_path
):
    def reconcile(parent):
        between = create(sandbox, thing("Thing1", "between", namespace, ownerReferences=owned_by(parent)))
        create(sandbox, thing("ConfigMap", "grandchild", namespace, ownerReferences=owned_by(between)))
        create(sandbox, thing("Thing2", "declared", namespace, ownerReferences=owned_by(parent)))
        create(sandbox, thing("Thing3", "labelled", namespace, labels=parent["metadata"]["labels"]))

    create(sandbox, thing("Thing4", "neighbour", namespace))
    with Controller(sandbox, tmp_path, namespace, reconcile, latency=0.05) as server:
        # The garbage collector may need half a minute to learn of new kinds.
        result = run(nightrig, server, namespace, [f"Thing2.{GROUP}"], ("first", "second"), timeout=120)

    assert result.code == 0
    assert summaries(result)["see_first"] == "Owns: ConfigMap/grandchild Thing1/between Thing2/declared"
    assert clusters.leftovers(sandbox, result.record("family")) == ["Thing4/neighbour"]
    lists = {path.rpartition("/")[2]: count for path, count in server.unrelated_lists.items()}
    assert len(lists) == 20
    assert {name for name, count in lists.items() if count > 2} <= {"thing1s", "thing2s", "thing3s"}
    assert server.most_in_flight > 4


@pytest.mark.parametrize(
    ("dependant_kinds", "failing"), [(None, "delete_first"), pytest.param([], "cleanup", marks=pytest.mark.soak)]
)
def test_a_stuck_dependant_of_an_unrelated_kind_turns_the_run_red(
    sandbox, nightrig, namespace, tmp_path, dependant_kinds, failing
):
    def reconcile(parent):
        between = create(sandbox, thing("Thing1", "between", namespace, ownerReferences=owned_by(parent)))
        held = {"ownerReferences": owned_by(between), "finalizers": ["example.com/never"]}
        create(sandbox, thing("Thing2", "stuck", namespace, **held))

    try:
        with Controller(sandbox, tmp_path, namespace, reconcile) as server:
            result = run(nightrig, server, namespace, dependant_kinds, timeout=5)
    finally:
        sandbox.kubectl(
            "patch", "-n", namespace, f"thing2s.{GROUP}/stuck", "--type=merge", '-p={"metadata": {"finalizers": null}}'
        )

    (step,) = result.record("family").problems
    assert (result.code, step.task_id) == (1, failing)
    assert "Thing2/stuck" in " ".join([step.summary, *step.causes])


@pytest.mark.soak
def test_a_deletes_timeout_starts_at_the_delete(sandbox, nightrig, namespace, tmp_path):
    """Looking for the dependants takes longer than the timeout, and the object then needs a moment to go."""

    def release():
        sandbox.kubectl(
            "patch", "-n", namespace, "configmap/first", "--type=merge", '-p={"metadata": {"finalizers": null}}'
        )

    class Slow(Controller):
        is_deleting = False

        def arrives(self, verb, address):
            if self.unrelated_lists[address.partition("?")[0]] == 1 and "/thing0s" in address:  # The second survey.
                time.sleep(4)
            self.is_deleting |= verb == "DELETE" and address.endswith("/first")
            if self.is_deleting and verb == "watch":
                self.is_deleting = False
                release()
            super().arrives(verb, address)

    def reconcile(parent):
        sandbox.kubectl(
            "patch",
            "-n",
            namespace,
            "configmap/first",
            "--type=merge",
            '-p={"metadata": {"finalizers": ["example.com/slow"]}}',
        )

    with Slow(sandbox, tmp_path, namespace, reconcile) as server:
        assert run(nightrig, server, namespace, None).code == 0
