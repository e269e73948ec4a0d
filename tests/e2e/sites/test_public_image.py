"""The scenarios' pods on an image that holds what Katib's Dockerfile.cpu installs. It downloads about 3 GB."""

import asyncio
import json
import re

import pytest

from nightrig import paths
from nightrig.kube import manifests
from nightrig.platforms.appwrapper.manifests import DEFAULT_IMAGE
from nightrig.sandbox.images import archive, base
from nightrig.sandbox.images.archive import Image
from nightrig.sandbox.packages import conda, debian
from tests.support import clusters
from tests.support.breaking import faults
from tests.support.service import plain

pytestmark = [pytest.mark.soak, pytest.mark.timeout(3600)]

TRAINER, SERVER = "localhost/public-pytorch-mnist:1", "localhost/downloads:1"
PYTHON = conda.Environment("public-pytorch-mnist", "3 GB", ("python=3.11", "pip", "libstdcxx"))
FASHION_MNIST = debian.Packages("fashion-mnist", "30 MB", ("dataset-fashion-mnist",))
ARBITRARY_USER = {"runAsUser": 54321, "runAsGroup": 0}
# Serves /files, also when it is asked as a proxy.
SERVE = """
from http.server import *
class Files(SimpleHTTPRequestHandler):
    def translate_path(self, path):
        return "/files/" + path.rpartition("/")[2]
ThreadingHTTPServer(("", 8080), Files).serve_forever()
"""


@pytest.fixture(scope="module")
def downloads(sandbox, tmp_path_factory):
    """Load the images, and return the address of a server with mlxtend, NumPy 2 and Fashion-MNIST."""
    folder, source = tmp_path_factory.mktemp("public"), sandbox.source("katib")
    source /= "examples/v1beta1/trial-images/pytorch-mnist"
    pins = re.findall(r"\w+==[\d.]+", re.sub("#.*", "", (source / "Dockerfile.cpu").read_text()))
    assert {"numpy==1.26.0", "torch==2.2.1"} < set(pins)
    pip = [asyncio.run(PYTHON.ensure()) / "bin/python", "-I", "-m", "pip"]
    plain.run(*pip, "install", "--no-cache-dir", "--no-compile", *pins, "-r", source / "requirements.txt")
    plain.run(*pip, "download", "--only-binary=:all:", "--dest", folder, "mlxtend")
    assert list(folder.glob("numpy-2*"))
    served = [*folder.iterdir(), *asyncio.run(FASHION_MNIST.ensure()).rglob("*-ubyte.gz")]
    images = [
        Image((TRAINER,), files={"/opt/pytorch-mnist/mnist.py": source / "mnist.py"}, programs=PYTHON.mounted / "bin"),
        Image(
            (SERVER,),
            files={f"/files/{each.name}": each for each in served},
            programs=base.python_environment().mounted / "bin",
            command=("python3", "-c", SERVE),
        ),
    ]
    archive.write(folder / "images.tar", images, asyncio.run(base.layer()))
    sandbox.load(folder / "images.tar")
    with clusters.new_namespace(sandbox) as namespace:
        sandbox.kubectl("run", "files", "-n", namespace, f"--image={SERVER}", "--port=8080", "--expose")
        sandbox.kubectl("wait", "-n", namespace, "pod/files", "--for=condition=Ready", "--timeout=300s")
        yield f"files.{namespace}.svc:8080"


def run(sandbox, nightrig, dag_id, prefix, env, **conf):
    """Run a scenario with the public image's contents, and with the pods' user chosen by admission."""
    profile = {"connection": "site", "images": {DEFAULT_IMAGE: TRAINER}, "env": env}
    (nightrig.folder / "profiles.yaml").write_text(json.dumps({"clusters": {"site": profile}}))
    user = faults.put("/spec/securityContext", ARBITRARY_USER)
    is_a_jobs = "'job-name' in object.metadata.labels"
    with clusters.new_namespace(sandbox) as namespace:
        if dag_id == "katib_e2e":
            sandbox.kubectl("label", "namespace", namespace, "katib.kubeflow.org/metrics-collector-injection=enabled")
        with faults.alters("pods", prefix, user, on=["CREATE"], when=is_a_jobs)(sandbox, namespace):
            flags = ["--profiles=profiles.yaml", "--profile=site", f"--kubeconfig={sandbox.kubeconfig}"]
            result = nightrig("run", dag_id, *flags, "--conf", json.dumps({"namespace": namespace, **conf}))
    assert result.code == 0
    record = result.file(f"{dag_id}__site", "record.json")
    assert re.search(r'"runAsUser": ?54321', record)
    return record


def test_mcad_mnist_adds_only_mlxtend_and_trains(sandbox, nightrig, downloads):
    env = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": f"http://{downloads}/", "PIP_TRUSTED_HOST": downloads}
    record = run(sandbox, nightrig, "mcad_mnist", "mnist", env)
    assert set(re.findall(r"Successfully installed ([\w. -]+)", re.sub(r"-[\d.]+", "", record))) == {"mlxtend"}


def test_katibs_own_trainer_runs_the_bundled_trial_through_an_http_proxy(sandbox, nightrig, downloads):
    experiment = manifests.load(paths.include() / "manifests/katib_e2e")[0].body
    experiment["metadata"]["name"] = "public"
    experiment["spec"]["objective"]["goal"] = 100  # The first trial meets it.
    (trainer,) = experiment["spec"]["trialTemplate"]["trialSpec"]["spec"]["template"]["spec"]["containers"]
    trainer["env"] = [each for each in trainer["env"] if each["name"] != "OMP_NUM_THREADS"]  # As in users' Experiments.
    (nightrig.folder / "one.json").write_text(json.dumps(experiment))
    env = {"HTTP_PROXY": f"http://{downloads}"}
    record = run(sandbox, nightrig, "katib_e2e", "public", env, experiments="one.json")
    assert "metricName: accuracy" in record
    assert "limits.cpu" in record
