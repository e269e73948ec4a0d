"""`s3://`, against SeaweedFS in a pod. The driver reaches it through a forwarded port."""

import asyncio
import io
import json
import re
import subprocess

import numpy as np
import pytest
import s3fs
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

from nightrig.errors import SetupError
from nightrig.sandbox.packages import conda
from nightrig.search import ParallelSearch
from nightrig.search.pod import claims
from nightrig.search.pod.folder import Folder, open_url
from tests.support.search.local import X, assert_same_results, y
from tests.support.search.resuming import cancel_and_resume

SEAWEEDFS = conda.Environment("seaweedfs", "60 MB, about 10 s", ("seaweedfs=4.18",))
KEY, SECRET = "nightrig-test-key", "nightrig-test-secret"


@pytest.fixture(scope="module")
def s3(namespace):
    """The driver's `storage_options`."""
    asyncio.run(SEAWEEDFS.ensure())
    credentials = {"AWS_ACCESS_KEY_ID": KEY, "AWS_SECRET_ACCESS_KEY": SECRET, "AWS_EC2_METADATA_DISABLED": "true"}
    namespace.create("Secret", "s3", stringData={**credentials, "FSSPEC_S3_ENDPOINT_URL": "http://s3:8333"})
    flags = "-dir=/tmp -ip=127.0.0.1 -ip.bind=0.0.0.0 -admin.ui=false -webdav=false -master.telemetry=false"
    container = {
        "name": "s3",
        "image": "busybox",
        "command": [str(SEAWEEDFS.mounted / "bin/weed"), "mini", *flags.split()],
        "envFrom": [{"secretRef": {"name": "s3"}}],
        "readinessProbe": {"tcpSocket": {"port": 8333}, "periodSeconds": 1, "failureThreshold": 60},
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
    }
    user = {"runAsNonRoot": True, "runAsUser": 1000, "seccompProfile": {"type": "RuntimeDefault"}}
    spec = {"containers": [container], "securityContext": user, "terminationGracePeriodSeconds": 0}
    # The Service would set S3_PORT to an address, which SeaweedFS takes for its own option.
    namespace.create("Pod", "s3", spec={**spec, "enableServiceLinks": False})
    namespace.kubectl("label", "pod", "s3", "app=s3")
    namespace.create("Service", "s3", spec={"selector": {"app": "s3"}, "ports": [{"port": 8333}]})
    namespace.kubectl("wait", "--for=condition=Ready", "pod/s3", "--timeout=600s")
    command = [*namespace.sandbox.kubectl_command(), "-n", namespace.name, "port-forward", "--address=127.0.0.1"]
    with subprocess.Popen([*command, "pod/s3", ":8333"], stdout=subprocess.PIPE, text=True) as forward:
        try:
            port = re.search(r":(\d+) ->", forward.stdout.readline())[1]
            options = {"key": KEY, "secret": SECRET, "endpoint_url": f"http://127.0.0.1:{port}"}
            s3fs.S3FileSystem(**options).mkdir("team")
            yield options
        finally:
            forward.terminate()


def test_a_search_runs_on_a_bucket_with_credentials_from_a_secret(namespace, s3):
    bucket, file = s3fs.S3FileSystem(**s3, use_listings_cache=False), io.BytesIO()
    np.save(file, X)
    bucket.pipe_file("team/data/X.npy", file.getvalue())
    local = GridSearchCV(SVC(), {"C": [0.01, 0.1, 1, 10], "gamma": [0.1, 1]}, cv=3)
    started = namespace.search(local, storage="s3://team/searches", storage_options=s3, secret="s3", workers=2)
    started.fit("s3://team/data/X.npy", y)

    search = ParallelSearch.load(started.uri, kubeconfig=namespace.sandbox.kubeconfig, storage_options=s3)
    assert_same_results(search.wait(600, progress=False), local.fit(X, y))
    assert (search.predict(X) == local.predict(X)).all()
    assert len(namespace.names("pods", search)) == 2  # Neither worker had to be replaced.
    stored = b"".join(bucket.cat(bucket.find("team/searches")).values())
    assert SECRET not in json.dumps(namespace.get("jobs,configmaps,pods")) + repr(stored)
    search.delete()
    assert bucket.find("team") == ["team/data/X.npy"]


@pytest.mark.soak
def test_a_halving_search_on_a_bucket_is_cancelled_and_resumed(namespace, s3):
    cancel_and_resume(namespace, "bucket", storage="s3://team/searches", storage_options=s3, secret="s3")
    assert set(s3fs.S3FileSystem(**s3, use_listings_cache=False).find("team")) <= {"team/data/X.npy"}


def test_a_bucket_gives_a_claim_to_one_worker_only(s3):
    folder = Folder(*open_url("s3://team/claims", s3))
    assert [claims.claim(folder, 7, worker) for worker in (0, 1, 0)] == [True, False, True]
    folder.remove()


def test_wrong_credentials_are_refused_before_any_job(namespace, s3):
    wrong = {**s3, "secret": "not-the-secret"}
    search = namespace.search(GridSearchCV(SVC(), {"C": [1]}), storage="s3://team", storage_options=wrong)
    with pytest.raises(SetupError, match=r"s3://team/.*PermissionError") as raised:
        search.fit(X, y)
    assert "not-the-secret" not in str(raised.value)
    assert search.task_name not in namespace.kubectl("get", "jobs")
