"""The command of `mcad_mnist`'s Job, with real pip, on images that lack different packages.

The wheels are empty, but have the real ones' versions and requirements. test_public_image.py uses the real ones.
"""

import asyncio
import base64
import json
import subprocess
import zipfile

import pytest

from nightrig.platforms.appwrapper import manifests
from nightrig.sandbox.packages import conda

pytestmark = pytest.mark.slow

CURRENT, LEGACY = "workload.codeflare.dev/v1beta2", "mcad.ibm.com/v1beta1"
REQUIREMENTS = {
    "numpy-1.26.0": [],
    "numpy-1.26.4": [],
    "numpy-2.4.0": [],
    "torch-2.2.1": ["sympy"],
    "torch-2.13.0": ["sympy"],
    "sympy-1.14.0": [],
    "mlxtend-0.25.0": ["numpy>=2.3.5", "scipy"],
    "scipy-1.17.0": ["numpy>=1.26.4"],
}
PUBLIC_IMAGE = ["numpy-1.26.0", "torch-2.2.1", "sympy-1.14.0"]
TORCHRUN = "import runpy, sys; runpy.run_path(sys.argv[1])"
SCRIPT = "import json, mlxtend, numpy, torch; print(json.dumps([each.release for each in (numpy, torch, mlxtend)]))"


def files_of(release):
    name, version = release.split("-")
    requires = "".join(f"Requires-Dist: {each}\n" for each in REQUIREMENTS[release])
    return {
        f"{name}/__init__.py": f"release = {release!r}",
        **({"torch/distributed/run.py": TORCHRUN} if name == "torch" else {}),
        f"{release}.dist-info/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{requires}",
        f"{release}.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{release}.dist-info/RECORD": "",
    }


@pytest.fixture(scope="module")
def wheels(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheels")
    for release in REQUIREMENTS:
        with zipfile.ZipFile(folder / f"{release}-py3-none-any.whl", "w") as wheel:
            for name, text in files_of(release).items():
                wheel.writestr(name, text)
    return folder


@pytest.fixture(scope="module")
def python_with_pip():
    """The public image's Python."""
    return asyncio.run(conda.Environment("python-with-pip", "40 MB, about 15 s", ("python=3.11", "pip")).ensure())


def container_of(wrapper):
    spec = wrapper["spec"]
    is_current = wrapper["apiVersion"] == CURRENT
    job = spec["components"][0]["template"] if is_current else spec["resources"]["GenericItems"][0]["generictemplate"]
    return job["spec"]["template"]["spec"]["containers"][0]


@pytest.fixture
def run_job(python_with_pip, wheels, tmp_path, monkeypatch):
    """Return a function that runs the Job's command with a user's script, and with its volumes under tmp_path."""
    monkeypatch.setenv("NIGHTRIG_FOLDERS", str(tmp_path))
    (tmp_path / "mine.py").write_text(SCRIPT)
    params = {"image": manifests.DEFAULT_IMAGE, "epochs": 1, "script": str(tmp_path / "mine.py")}

    def moved(text):
        return text.replace("/test/", f"{tmp_path}/test/").replace("/workdir", f"{tmp_path}/workdir")

    def run(held, api=CURRENT, index=wheels):
        for folder in ("image", "test", "workdir"):
            (tmp_path / folder).mkdir()
        for release in held:
            with zipfile.ZipFile(wheels / f"{release}-py3-none-any.whl") as wheel:
                wheel.extractall(tmp_path / "image")
        for name, content in manifests.config_map(params)["binaryData"].items():
            (tmp_path / "test" / name).write_bytes(base64.b64decode(content))
        container = container_of(manifests.wrapper(params, "team", "abc123", lambda kind: api))
        env = {
            "PATH": f"{python_with_pip}/bin:/usr/bin:/bin",
            "PYTHONPATH": str(tmp_path / "image"),
            "PIP_NO_INDEX": "1",
            "PIP_FIND_LINKS": str(index),
            **{each["name"]: moved(each["value"]) for each in container["env"]},
        }
        command = list(map(moved, container["command"]))
        done = subprocess.run(command, cwd=moved(container["workingDir"]), env=env, capture_output=True, text=True)
        return done, {each.stem for each in (tmp_path / "workdir").rglob("*.dist-info")}

    return run


@pytest.mark.parametrize(
    ("api", "held", "added"),
    [
        pytest.param(CURRENT, PUBLIC_IMAGE, {"mlxtend-0.25.0"}, id="the public image"),
        pytest.param(LEGACY, PUBLIC_IMAGE, {"mlxtend-0.25.0"}, id="the public image under MCAD"),
        pytest.param(CURRENT, [], {"numpy-2.4.0", "torch-2.13.0", "sympy-1.14.0", "mlxtend-0.25.0"}, id="only pip"),
        pytest.param(CURRENT, ["torch-2.2.1", "mlxtend-0.25.0"], {"numpy-1.26.4"}, id="old torch and no NumPy"),
        pytest.param(CURRENT, ["torch-2.13.0", "mlxtend-0.25.0"], {"numpy-2.4.0"}, id="new torch and no NumPy"),
        pytest.param(CURRENT, ["numpy-1.26.0", "mlxtend-0.25.0"], {"torch-2.13.0", "sympy-1.14.0"}, id="no torch"),
        pytest.param(CURRENT, [*PUBLIC_IMAGE, "mlxtend-0.25.0"], set(), id="everything"),
    ],
)
def test_only_what_is_missing_is_added_and_the_script_imports_it(run_job, api, held, added):
    done, installed = run_job(held, api)
    assert done.returncode == 0, done.stdout + done.stderr
    assert installed == added
    assert set(json.loads(done.stdout.splitlines()[-1])) == {*held, *added} - {"sympy-1.14.0"}


def test_a_failed_install_ends_the_job_with_pips_error(run_job, tmp_path):
    done, _ = run_job(PUBLIC_IMAGE, index=tmp_path)
    assert done.returncode == 1
    assert "No matching distribution found for mlxtend" in done.stderr.splitlines()[-1]
