"""The examples, green and on broken variants, and `scenarios/everyday.py`: three real runs, side by side."""

import shutil

import pytest

from tests.support import clusters, site
from tests.support.folders import CHECKOUT, SCENARIOS

EXAMPLES = CHECKOUT / "examples"
NAMES = ["policy_rejects", "service_answers", "log_and_exec", "volume_keeps_data", "pod_on_each_node"]
BREAKS = [
    ("policy.yaml", "[Deny]", "[Warn]"),
    ("policy.yaml", "example-require-owner", "broken-require-owner"),
    ("policy.yaml", "policy_rejects", "broken_policy_rejects"),
    ("policy_rejects.py", 'label")', 'label", timeout=5)'),
    ("hello.yaml", "echo hello", "echo goodbye"),
    ("service_answers.py", "timeout=120", "timeout=20"),
    ("hello.yaml", "serving on port", "denied port"),
    ("hello.yaml", "runAsNonRoot: true, runAsUser: 1000", "runAsUser: 0"),
    ("reader.yaml", "persistentVolumeClaim: {claimName: data}", "emptyDir: {}"),
    ("pod_on_each_node.py", '"echo", "running on"', '"cat"'),
]


def broken_copies(folder):
    shutil.copytree(EXAMPLES, folder)
    renames = [(f"{name}.py", f"{name}()", f"broken_{name}()") for name in NAMES]
    for name, old, new in [*BREAKS, *renames]:
        text = (folder / name).read_text()
        assert old in text
        (folder / name).write_text(text.replace(old, new))
    return [folder / f"{name}.py" for name in NAMES]


@pytest.fixture(scope="module")
def runs(sandbox, nightrig_for_module):
    nightrig, flags = nightrig_for_module, ["--kubeconfig", sandbox.kubeconfig]
    assert nightrig("new", "my-check").code == 0
    sandbox.kubectl("create", "namespace", "everyday-foreign")
    try:
        sandbox.kubectl("wait", "-n", "everyday-foreign", "--for=create", "serviceaccount/default", "--timeout=120s")
        sandbox.kubectl("run", "-n", "everyday-foreign", "foreign", "--image=busybox", "--", "sleep", "600")
        started = [
            nightrig.start("run", *(EXAMPLES / f"{name}.py" for name in NAMES), "my-check.py", *flags),
            nightrig.start("run", *broken_copies(nightrig.folder / "broken"), *flags),
            nightrig.start("run", SCENARIOS / "everyday.py", *flags),
        ]
        return dict(zip(("green", "red", "everyday"), [each.finish() for each in started], strict=True))
    finally:
        sandbox.kubectl("delete", "-n", "everyday-foreign", "pods", "--all", "--grace-period=1", "--wait=false")
        sandbox.kubectl("delete", "namespace", "everyday-foreign", "--wait=false")


def said(step):
    return "\n".join([step.summary, *step.explanation])


@pytest.mark.parametrize("name", [*NAMES, "my_check"])
def test_an_example_passes_and_leaves_nothing(sandbox, runs, name):
    assert set(runs["green"].statuses(name).values()) == {"passed"}
    assert clusters.leftovers(sandbox, runs["green"].record(name)) == []


def test_a_nodes_name_is_the_subject(sandbox, runs):
    nodes = [each["metadata"]["name"] for each in clusters.get(sandbox, "nodes")["items"]]
    assert list(runs["green"].statuses("pod_on_each_node")) == [f"N1 {each}" for each in nodes]


def test_the_probes_pod_is_removed_by_its_own_step(runs):
    names = [each["metadata"]["name"] for each in runs["green"].record("service_answers").evidence.objects]
    assert names
    assert not any(each.startswith("probe-") for each in names)


@pytest.mark.parametrize(
    ("name", "check", "seen"),
    [
        ("policy_rejects", "P1", "needs an owner label"),
        ("service_answers", "S1", "HTTP 200, with the body: goodbye"),
        ("log_and_exec", "L1", "denied port 8080"),
        ("log_and_exec", "L2", "stdout: 0"),
        ("volume_keeps_data", "V2", "No such file or directory"),
        ("pod_on_each_node", "N1", "ended without a line"),
    ],
)
def test_a_broken_variant_fails_and_shows_what_it_saw(sandbox, runs, name, check, seen):
    record = runs["red"].record(f"broken_{name}")
    (step,) = [each for each in record.problems if each.check == check]
    assert (runs["red"].code, step.status) == (1, "failed")
    assert seen in said(step)
    assert clusters.leftovers(sandbox, record) == []


@pytest.mark.parametrize(
    ("subject", "status", "seen"),
    [
        ("previous", "passed", "first try"),
        ("deferred", "passed", "the word is <redacted>"),
        ("groups", "passed", ""),
        ("fail_on_first", "failed", "(first) logged a line that matches /boom/"),
        ("pattern_first", "passed", "boom"),
        ("not_its_own", "failed", "ended without a line"),
        ("exit_code", "passed", "code 3"),
        ("flood", "passed", "needle"),
        ("no_program", "failed", "executable file not found"),
        ("endless", "failed", "Timed out"),
        ("ended", "failed", "no command can run"),
        ("foreign", "error", "was not created by this run"),
        ("blocked", "passed", "no connection"),
        ("open", "failed", "still accepts connections"),
        ("no_name", "error", "does not resolve"),
        ("no_port", "error", "has no port 81"),
        ("invalid", "passed", "Required value"),
        ("no_webhook", "failed", "webhook does not answer"),
        ("exists", "failed", "exists already"),
        ("good", "passed", ""),
        ("bad", "failed", "returned False"),
    ],
)
def test_an_everyday_case(runs, subject, status, seen):
    (step,) = [each for each in runs["everyday"].record("everyday").steps if each.subject == subject and each.check]
    assert (step.status, seen in said(step)) == (status, True), said(step)


def test_no_nodes_is_a_failure(runs):
    (step,) = [each for each in runs["everyday"].record("everyday").problems if each.task_id == "nowhere_values"]
    assert "There are no nodes with absent=true" in step.summary


def test_a_secret_in_a_log_or_an_output_reaches_no_file(runs):
    texts = [runs["everyday"].output, *(file.read_text() for file in (runs["everyday"].out / "everyday").iterdir())]
    assert not any("7-swordfish" in text for text in texts)


@pytest.mark.parametrize("name", NAMES)
def test_the_guide_shows_the_steps_that_run(name):
    text = (EXAMPLES / f"{name}.py").read_text()
    shown = text[text.index("@scenario") : text.rindex(f"\n\n{name}()")]
    assert shown in (CHECKOUT / "docs/write-your-own.md").read_text()
    assert name not in NAMES[:3] or len(shown.splitlines()) <= 10


@pytest.mark.soak
def test_the_steps_run_under_the_role_in_a_locked_down_namespace_with_a_profile(sandbox, nightrig, tmp_path):
    with site.locked_down_namespace(sandbox) as namespace:
        profile = site.profile(tmp_path, namespace=namespace, labels={"team": "ml"})
        flags = [*profile, "--kubeconfig", site.under_the_role(sandbox, namespace, tmp_path)]
        for name in NAMES[1:4]:  # One at a time, since two of them create the same objects.
            assert nightrig("run", EXAMPLES / f"{name}.py", *flags).code == 0
        refused = nightrig("doctor", EXAMPLES / "pod_on_each_node.py", *flags)
    assert "resources: [nodes], verbs: [list]" in refused.output
    mirrored = site.profile(tmp_path, registry_mirror="registry.example.com")
    files = [EXAMPLES / "service_answers.py", EXAMPLES / "pod_on_each_node.py"]
    assert "registry.example.com/library/python:" in nightrig("manifests", *files, "--images", *mirrored).output
