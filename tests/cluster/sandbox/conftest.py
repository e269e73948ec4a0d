import json
import uuid

import pytest


@pytest.fixture
def scratch_namespace(sandbox):
    name = f"sandbox-test-{uuid.uuid4().hex[:8]}"
    sandbox.kubectl("create", "namespace", name)
    sandbox.kubectl("wait", "-n", name, "--for=create", "serviceaccount/default", "--timeout=120s")
    yield name
    sandbox.kubectl("delete", "namespace", name, "--wait=false")


@pytest.fixture
def kubectl(sandbox, scratch_namespace):
    return lambda *args, stdin=None: sandbox.kubectl("-n", scratch_namespace, *args, stdin=stdin)


@pytest.fixture
def run_pod(kubectl):
    """Run one container until it ends for the reason given, and return its log."""

    def run(container, ends="Completed", **spec):
        spec = {"restartPolicy": "Never", "containers": [{"name": "main", **container}], **spec}
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"generateName": "test-"}, "spec": spec}
        name = kubectl("create", "-f-", "-oname", stdin=json.dumps(pod)).strip()
        reason = "jsonpath={.status.containerStatuses[0].state.terminated.reason}"
        kubectl("wait", name, f"--for={reason}", "--timeout=180s")
        log = kubectl("logs", name)
        assert kubectl("get", name, f"-o{reason}") == ends, log
        return log

    return run
