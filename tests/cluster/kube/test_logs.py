"""Following a real pod's log through a proxy that fails."""

import asyncio
import time

import pytest

from nightrig.kube.api import kubeconfig
from nightrig.kube.api.kinds import POD, Target
from nightrig.kube.pods import logs
from nightrig.kube.pods.spec import LogWait, PodScope
from tests.support import clusters
from tests.support.proxy import Proxy


@pytest.fixture(scope="module")
def scope(sandbox):
    with clusters.new_namespace(sandbox) as name:
        script = "echo ready 7; sleep 600"
        sandbox.kubectl("run", "-n", name, "talker", "--image=busybox", "--", "sh", "-c", script)
        sandbox.kubectl("wait", "-n", name, "pod/talker", "--for=condition=Ready", "--timeout=120s")
        yield PodScope(roots=[Target(POD, name, "talker")], candidates=Target(POD, name))
        sandbox.kubectl("delete", "-n", name, "pod/talker", "--grace-period=1", "--wait=false")


@pytest.fixture
def proxy(sandbox):
    with Proxy(kubeconfig.open_cluster(sandbox.kubeconfig).client.endpoint) as server:
        yield server


def wait_for(scope, proxy, seconds):
    wait = LogWait(scope=scope, pattern=r"ready (?P<n>\d)", began=time.time(), deadline=time.time() + seconds)
    return asyncio.run(logs.wait_for_line(wait, proxy.connect))


def test_it_survives_what_a_restart_of_the_api_server_does(scope, proxy):
    faults = ["cut", 503, 403]
    proxy.arrives = lambda _, address: faults.pop(0) if faults and "/log?" in address else None
    outcome = wait_for(scope, proxy, 60)
    assert (outcome.ending, outcome.groups, faults) == ("met", {"n": "7"}, [])


def test_a_wait_that_resumes_after_its_deadline_counts_only_earlier_lines(scope, proxy):
    assert wait_for(scope, proxy, 0).ending == "met"
    assert wait_for(scope, proxy, -3600).ending == "timed_out"


def test_a_log_that_cannot_be_read_is_no_failure_of_the_platform(scope, proxy, monkeypatch):
    monkeypatch.setattr(logs, "LAST_LOOK_SECONDS", 0.5)
    proxy.arrives = lambda _, address: 500 if "/log?" in address else None
    assert wait_for(scope, proxy, 0).ending == "unknown"
