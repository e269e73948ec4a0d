"""Asking for add-ons: what is understood, and what is refused before anything is downloaded."""

import pytest

from nightrig.errors import SetupError
from nightrig.sandbox import AddonRequest, addons, addons_serving, parse_addon
from nightrig.sandbox.addons import registry
from nightrig.sandbox.packages import golang


@pytest.fixture
def checkout(tmp_path):
    folder = tmp_path / "my=clone@work"
    (folder / "cmd/mpi-operator").mkdir(parents=True)
    (folder / "go.mod").write_text("module github.com/kubeflow/mpi-operator\n")
    (folder / "cmd/mpi-operator/main.go").write_text("package main\n")
    return folder


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("katib", AddonRequest("katib")),
        ("mpi-operator@v0.6.0", AddonRequest("mpi-operator", version="v0.6.0")),
        ("mpi-operator@0.6.0", AddonRequest("mpi-operator", version="v0.6.0")),
        ("katib@v0.19.0-rc.0", AddonRequest("katib", version="v0.19.0-rc.0")),
    ],
)
def test_names_and_versions_are_read(text, expected):
    assert parse_addon(text) == expected


def test_a_checkout_is_read_whatever_its_path_contains(checkout):
    assert parse_addon(f"mpi-operator={checkout}") == AddonRequest("mpi-operator", checkout=checkout)


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ("mpi", "Did you mean mpi-operator?"),
        ("katlib@v0.19.0", "Did you mean katib?"),
        ("", "The add-ons are mpi-operator, katib, appwrapper"),
        ("katib@", "katib@v0.19.0"),
        ("katib@latest", "katib@v0.19.0"),
        ("katib@v1.0.0/../x", "katib@v0.19.0"),
        ("katib=", "no go.mod"),
        ("katib=/no/such/folder", "no go.mod"),
    ],
)
def test_bad_requests_are_refused_with_a_hint(text, hint):
    with pytest.raises(SetupError) as refusal:
        parse_addon(text)
    assert hint in str(refusal.value)


def test_a_checkout_of_another_project_is_refused(checkout):
    with pytest.raises(SetupError, match="has no cmd/katib-controller"):
        parse_addon(f"katib={checkout}")


def test_kinds_select_the_addons_that_serve_them():
    kinds = ["Job.batch", "Experiment.kubeflow.org", "Trial.kubeflow.org", "MPIJob.kubeflow.org", "MPIJob.other.io"]
    assert addons_serving(kinds) == [AddonRequest("mpi-operator"), AddonRequest("katib")]


@pytest.mark.parametrize("order", [1, -1])
def test_a_version_wins_over_a_bare_name(order):
    pinned = parse_addon("mpi-operator@v0.6.0")
    assert registry.merge_requests([parse_addon("mpi-operator"), pinned][::order]) == [pinned]


def test_an_addon_brings_those_that_it_requires_unless_they_are_named():
    merged = registry.merge_requests([parse_addon("trainer")])
    assert [(each.name, each.is_implied) for each in merged] == [("trainer", False), ("jobset", True)]
    assert [each.is_implied for each in registry.merge_requests(merged)] == [False, True]
    named = [parse_addon("trainer"), parse_addon("jobset@v0.10.1")]
    assert registry.merge_requests([*merged, *named]) == named


def test_an_addon_is_installed_after_those_that_it_requires_or_integrates_with():
    def stages(*names):
        requests = registry.merge_requests(map(parse_addon, names))
        return [[each.name for each in stage] for stage in registry.in_stages(requests)]

    assert stages("trainer", "katib") == [["katib", "jobset"], ["trainer"]]
    assert stages("kueue", "appwrapper") == [["appwrapper"], ["kueue"]]
    assert stages() == []


def test_a_modules_major_version_is_not_taken_for_its_name():
    assert golang.release("example.com/team/trainer/v2", "v2.0.0").folder.name.startswith("trainer-v2.0.0-")


def test_two_versions_of_one_addon_are_refused():
    with pytest.raises(SetupError, match="only one of"):
        registry.merge_requests([parse_addon("mpi-operator@v0.6.0"), parse_addon("mpi-operator@v0.8.2")])


def test_a_checkouts_version_follows_its_content_and_not_its_git_folder(checkout):
    def version():
        return golang.checkout("module", checkout).version

    first = version()
    (checkout / ".git").mkdir()
    (checkout / ".git/HEAD").write_text("ref: refs/heads/other\n")
    assert version() == first
    (checkout / "cmd/mpi-operator/main.go").write_text("package main // edited\n")
    assert version() != first


def test_a_new_package_under_addons_is_found_and_is_not_a_default(tmp_path, monkeypatch):
    (tmp_path / "another").mkdir()
    (tmp_path / "another/__init__.py").write_text(
        "from nightrig.sandbox.addons import Addon\nADDON = Addon('another', *[None] * 10)\n"
    )
    monkeypatch.setattr(addons, "__path__", [*addons.__path__, str(tmp_path)])
    found = registry._discover()
    assert {addon.name for addon in found} == {*registry.ADDONS, "another"}
    assert [addon.name for addon in found if addon.is_default] == ["mpi-operator", "katib", "appwrapper"]
