"""Images that, like the public ones, lack packages, and a site's index from which their pods install them."""

import asyncio
import json

import pytest

from nightrig.sandbox.images import archive, base, pytorch
from nightrig.sandbox.images.archive import Image, Link
from nightrig.search import packing
from tests.support import certificates, clusters, site
from tests.support.folders import SUPPORT
from tests.support.service import plain

pytestmark = pytest.mark.soak

HOST, LOGIN = "packages.site.test", "reader:open-sesame"
MIRROR = "localhost/site-mirror"
TRAINER, INDEX = f"{MIRROR}/trainer:1", "localhost/site-index:1"


def image_with(name, environment, holds):
    """A Python whose home has links to the standard library, and to some packages, of one of the sandbox's own."""
    (packages,) = environment.path.glob("lib/python3.??/site-packages")
    linked = [each for each in packages.parent.iterdir() if each != packages]
    linked += [each for each in packages.iterdir() if holds(each.name)]
    inside = [each.relative_to(environment.path) for each in (*linked, environment.path / "bin/python3")]
    files = {f"/usr/local/{each}": Link(environment.mounted / each) for each in inside}
    files["/usr/local/bin/torchrun"] = '#!/bin/sh\nexec python3 -m torch.distributed.run "$@"\n'
    return Image((name,), files=files, variables={"PYTHONHOME": "/usr/local"}, command=("python3",))


@pytest.fixture(scope="module")
def certificate(sandbox, tmp_path_factory):
    """Loads the images."""
    folder, stock, torch = tmp_path_factory.mktemp("images"), base.python_environment(), pytorch.ENVIRONMENT
    versions = packing.versions([*packing.NUMERICAL, *packing.TOOLS, "scikit-optimize"])
    for environment, wanted in ((stock, map("==".join, versions.items())), (torch, torch.wheels)):
        download = ["-m", "pip", "download", "--quiet", "--only-binary=:all:", "--dest", folder]
        plain.run(environment.path / "bin/python", *download, *wanted)
    certificate, key = certificates.self_signed(HOST)
    files = {f"/wheels/{each.name}": each for each in folder.glob("*.whl")}
    files |= {"/index.pem": key + certificate, "/serve.py": SUPPORT / "index_server.py"}
    images = [
        Image((INDEX,), files=files, programs=stock.mounted / "bin", command=("python3", "/serve.py")),
        image_with(f"{MIRROR}/library/{packing.STOCK_IMAGE}", stock, lambda name: name.startswith("pip")),
        image_with(TRAINER, torch, lambda name: not name.startswith("mlxtend")),
    ]
    archive.write(folder / "images.tar", images, asyncio.run(base.layer()))
    sandbox.load(folder / "images.tar")
    return certificate


@pytest.fixture(scope="module")
def index(sandbox, certificate):
    """Its proxy's address, and a function that gives its log."""
    with clusters.new_namespace(sandbox) as namespace:
        probe = json.dumps({"spec": {"terminationGracePeriodSeconds": 1}})
        pod = ["index", "-n", namespace, f"--image={INDEX}", f"--env=LOGIN={LOGIN}", f"--overrides={probe}"]
        sandbox.kubectl("run", *pod, "--port=3128", "--expose")
        sandbox.kubectl("wait", "-n", namespace, "pod/index", "--for=condition=Ready", "--timeout=300s")
        yield f"http://index.{namespace}.svc:3128", lambda: sandbox.kubectl("logs", "-n", namespace, "index")


@pytest.fixture
def run(sandbox, nightrig, index, tmp_path):
    def at_the_site(*scenarios, **package_index):
        with site.locked_down_namespace(sandbox) as namespace:
            address = f"--from-literal=PIP_INDEX_URL=https://{LOGIN}@{HOST}/simple"
            sandbox.kubectl("create", "secret", "generic", "index", "-n", namespace, address)
            flags = site.profile(
                tmp_path,
                namespace=namespace,
                registry_mirror=MIRROR,
                images={pytorch.trial_image().names[0]: TRAINER},
                package_index={"proxy": index[0], **package_index},
                params={"parallel_search": {"workers": 1}},
                timeout=1200,
            )
            return nightrig(
                "run", *scenarios, *flags, "--kubeconfig", site.under_the_role(sandbox, namespace, tmp_path)
            )

    return at_the_site


def test_pods_install_what_they_lack_through_the_proxy_and_the_password_stays_secret(run, index, certificate):
    result = run("mcad_mnist", "parallel_search", ca=certificate, secret="index")
    assert result.code == 0
    for wheel in ("mlxtend", "scikit_learn", "scikit_optimize", "cloudpickle"):
        assert f"GET /{wheel}-" in index[1]()
    assert not any("open-sesame" in file.read_text() for file in result.out.glob("*/*"))


def test_without_the_ca_the_failure_quotes_pip(run):
    result = run("mcad_mnist", url=f"https://{HOST}/simple")
    (step,) = result.record("mcad_mnist__site").problems
    assert (result.code, step.check) == (1, "A5")
    assert "CERTIFICATE_VERIFY_FAILED" in "".join(step.explanation)
