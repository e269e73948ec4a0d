import json
import socket
import sys

import pytest

from nightrig.cli import main
from nightrig.errors import SetupError
from nightrig.kube.api import kubeconfig
from tests.support import clusters
from tests.support.folders import SCENARIOS

TOKEN = "token-that-must-not-show"


def closed_cluster(**changes):
    with socket.socket() as spare:
        spare.bind(("127.0.0.1", 0))
        server = f"https://127.0.0.1:{spare.getsockname()[1]}"
    config = {
        "current-context": "one",
        "contexts": [{"name": "one", "context": {"cluster": "one", "user": "one"}}],
        "clusters": [{"name": "one", "cluster": {"server": server}}],
        "users": [{"name": "one", "user": {"token": TOKEN}}],
    }
    return json.dumps(config | changes)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["mpijob_lifecyle"], "Did you mean 'mpijob_lifecycle'?"),
        (["absent.py"], "There is no file absent.py"),
        (["--conf", "{timeout: 1}"], "--conf is not valid JSON"),
        (["--conf", "[1]"], "not a JSON object"),
        (["--with", "mpi"], "Did you mean mpi-operator?"),
        (["--context", "one"], "Add --kubeconfig"),
        (["--out", "/dev/null/out"], "Choose another folder with --out"),
    ],
)
def test_a_bad_command_line_is_refused(words, message, capsys):
    assert main(["run", *words]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "cannot read it"),
        ("", "not a kubeconfig"),
        (f"users:\n- token: {TOKEN}\n bad", r"config:3: not valid YAML"),
        (closed_cluster(**{"current-context": "ones"}), "Did you mean 'one'"),
        (closed_cluster(clusters=[]), "cannot be used"),
        (closed_cluster(users=[{"user": {"token": TOKEN}}]), "does not answer|cannot be used"),
        (closed_cluster(), "does not answer: cannot reach https://127.0.0.1"),
    ],
    ids=["absent", "empty", "not-yaml", "no-such-context", "no-cluster", "nameless-user", "unreachable"],
)
def test_a_bad_kubeconfig_is_explained_and_never_quoted(tmp_path, content, message):
    if content is not None:
        (tmp_path / "config").write_text(content)
    with pytest.raises(SetupError, match=message) as refusal:
        kubeconfig.check_connection(kubeconfig.open_cluster(tmp_path / "config", retry_seconds=0.1))
    assert TOKEN not in str(refusal.value)


@pytest.fixture(scope="module")
def refused(nightrig_for_module):
    folder = nightrig_for_module.folder
    (folder / "typo.py").write_text("from nightrig import scenario\n\nscenaro()\n")
    files = [SCENARIOS / "malformed.py", folder / "typo.py"]
    return nightrig_for_module("run", *files, env={"NIGHTRIG_HOME": str(folder / "home")})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("dag_id", "message"),
    [
        ("no_file", "No manifest at"),
        ("bad_yaml", "inline manifest:3: not valid YAML"),
        ("bad_condition", "Cannot read the condition 'status.ready =='"),
        ("bad_patch", "A JSON patch is a list such as"),
        ("bad_resource", "names no object"),
        ("never_ends", "Make the timeout longer than stable_for"),
        ("unknown_argument", "Did you mean 'logs'?"),
        ("typo", "typo.py:3: NameError"),
    ],
)
def test_a_malformed_scenario_is_refused_before_the_sandbox_starts(refused, dag_id, message):
    assert refused.code == 2
    assert message in refused.record(dag_id).problems[0].summary
    assert message in refused.output
    assert "Traceback" not in refused.output
    assert not (refused.out.parent / "home/sandbox").exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("conf", "message"),
    [('{"timeuot": 5}', "Did you mean 'timeout'?"), ('{"keep": "always"}', 'give "never" or "on_failure".')],
)
def test_a_bad_param_is_refused(nightrig, conf, message):
    result = nightrig("run", SCENARIOS / "waiting.py", "--conf", conf)
    assert result.code == 2
    assert message in result.output


@pytest.mark.slow
def test_a_scenario_that_needs_no_cluster_runs_though_the_others_cannot(nightrig, tmp_path):
    (tmp_path / "config").write_text(closed_cluster())
    (tmp_path / "local.py").write_text(
        "from nightrig import VerifyOperator, scenario\n"
        "@scenario(checks={'L': 'It adds up'}, cluster=False)\n"
        "def local():\n"
        "    VerifyOperator(task_id='add', check='L', verify=lambda: 1 + 1 == 2)\n"
        "local()\n"
    )
    result = nightrig("run", "local.py", SCENARIOS / "waiting.py", "--kubeconfig", "config")
    assert result.code == 2
    assert result.record("local").verdict == "passed"
    assert "waiting: 3 not run" in result.output
    assert "The cluster does not answer" in result.file("waiting", "report.html")


@pytest.fixture(scope="module")
def unfit(sandbox, nightrig_for_module):
    """A run as a user who has only ConfigMaps in one namespace, and logs in through an exec plugin."""
    with clusters.new_namespace(sandbox) as namespace:
        verbs = "--verb=create,get,list,watch,patch,delete"
        sandbox.kubectl("-n", namespace, "create", "role", "maps", verbs, "--resource=configmaps")
        sandbox.kubectl(
            "-n", namespace, "create", "rolebinding", "maps", "--role=maps", f"--serviceaccount={namespace}:default"
        )
        version = "client.authentication.k8s.io/v1"
        token = sandbox.kubectl("-n", namespace, "create", "token", "default").strip()
        credential = json.dumps({"apiVersion": version, "kind": "ExecCredential", "status": {"token": token}})
        plugin = {"apiVersion": version, "command": sys.executable, "args": ["-c", f"print({credential!r})"]}
        file = clusters.kubeconfig_with(sandbox, nightrig_for_module.folder / "limited", {"exec": plugin})
        conf = json.dumps({"namespace": namespace})
        result = nightrig_for_module("run", SCENARIOS / "unfit.py", "--kubeconfig", file, "--conf", conf)
        yield result, sandbox.kubectl("-n", namespace, "get", "configmaps", "-oname").split()


@pytest.mark.parametrize(
    ("dag_id", "message"),
    [
        ("no_crd", "does not serve RayJob (ray.io/v1). Install the operator"),
        ("unknown_field", 'unknown field "dta"'),
        ("no_permission", "resources: [secrets], verbs: [create, get, list, watch, delete, patch]"),
    ],
)
def test_preflight_refuses_before_anything_is_created(unfit, dag_id, message):
    result, config_maps = unfit
    assert result.code == 2
    assert message in result.output
    assert [step.task_id for step in result.record(dag_id).problems] == ["preflight"]
    assert "task_id=first" not in result.file(dag_id, "airflow.log")
    assert config_maps == ["configmap/kube-root-ca.crt"]


def test_a_token_that_the_cluster_rejects_is_explained(sandbox, tmp_path):
    file = clusters.kubeconfig_with(sandbox, tmp_path / "config", {"token": TOKEN})
    with pytest.raises(SetupError, match="does not accept the credentials"):
        kubeconfig.check_connection(kubeconfig.open_cluster(file, retry_seconds=2))
