"""Manifests as people save them, and paths as a trigger form gives them."""

import pytest

from nightrig import paths
from nightrig.errors import SetupError
from nightrig.kube import manifests

PLAIN = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\ndata:\n  day: 2026-01-01\n"
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60))
MERGE_BOMB = "a0: &a0 {x: 1}\n" + "".join(f"a{n}: &a{n} {{<<: [*a{n - 1}, *a{n - 1}]}}\n" for n in range(1, 60))
ALIAS_LADDER = "a0: &a0 []\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 1500)) + "#" * 2**21
TEXT_BOMB = f"{PLAIN}a: &a {'x' * 2**21}\nb: [{'*a, ' * 50}]\n"


def config_map(name="a", **fields):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, **fields}


def doubled(value, times):
    return doubled([value, value], times - 1) if times else value


def inside_itself():
    value = config_map()
    value["data"] = value
    return value


@pytest.mark.parametrize(
    "content",
    [
        PLAIN.encode(),
        PLAIN.replace("\n", "\r\n").encode("utf-8-sig"),
        PLAIN.encode("utf-16"),
        f"# A title\n---\n\n{PLAIN}---\n".encode(),
        PLAIN.replace("name: a", "name: a\n  uid: old\n  resourceVersion: '7'").encode(),
    ],
    ids=["plain", "bom-crlf", "utf-16", "empty-documents", "from-kubectl-get"],
)
def test_every_way_of_saving_gives_the_same_object(tmp_path, content):
    (tmp_path / "a.yaml").write_bytes(content)
    expected = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": {"day": "2026-01-01"}}
    assert [each.body for each in manifests.load("a.yaml", [tmp_path])] == [expected]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "a.yaml holds no object"),
        (f"```yaml\n{PLAIN}```\n", "a.yaml:1: .* Remove the Markdown fence"),
        (PLAIN.replace(": v1", ":\xa0v1"), "a.yaml:2: .* non-breaking spaces"),
        ('{\n  // A remark\n  "kind": "Pod"\n}', "a.yaml:3: .* Remove the comment"),
        (PLAIN.replace("kind", "Kind"), "a.yaml:1: .* Write kind, not Kind"),
        (PLAIN.replace("  name", "\tname"), "a.yaml:4: .* spaces, not tabs"),
        (PLAIN + PLAIN, "a.yaml:7: the key 'apiVersion' is given twice"),
        (f"{PLAIN}---\n{PLAIN}", "a.yaml:8: ConfigMap/a is also defined at"),
        (PLAIN.replace("ConfigMap", "Secret").replace("2026-01-01", "<redacted>"), "has lost its values"),
        (PLAIN + "  on: !!bool maybe", "does not fit its !! tag"),
    ],
    ids=[
        "empty",
        "fence",
        "nbsp",
        "json-comment",
        "letter-case",
        "tab",
        "no-separator",
        "namesakes",
        "secret-from-xcom",
        "wrong-tag",
    ],
)
def test_a_broken_manifest_is_refused_with_its_place(tmp_path, text, message):
    (tmp_path / "a.yaml").write_text(text)
    with pytest.raises(SetupError, match=message):
        manifests.load(tmp_path / "a.yaml")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        pytest.param(BOMB, "aliases expand", id="aliases"),
        pytest.param(MERGE_BOMB, "aliases expand", id="merge-keys"),
        pytest.param("a: &a [*a]\n", "aliases expand", id="inside-itself"),
        pytest.param(TEXT_BOMB, ":8: its aliases expand", id="aliases-of-a-long-text"),
        pytest.param(
            f"{PLAIN}a: [{'1,' * 10**6}\n", ":7: here it goes over 200,000", id="dense-and-not-read-to-its-end"
        ),
        pytest.param("[" * 150 + "]" * 150 + "\n", "nested over 100 levels", id="deep"),
        pytest.param(ALIAS_LADDER, ":100: nested over 100 levels", id="deep-by-aliases"),
        pytest.param("#" * 4 * 2**20 + "\n", "larger than the limit of 3 MiB", id="large"),
        pytest.param(PLAIN.replace("name", "generateName").join(["---\n"] * 2002), "over 2,000 objects", id="many"),
    ],
)
def test_a_bomb_is_refused_in_a_file_and_inline(tmp_path, text, message):
    (tmp_path / "a.yaml").write_text(text)
    for source in (tmp_path / "a.yaml", text):
        with pytest.raises(SetupError, match=message):
            manifests.load(source)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        pytest.param(lambda: config_map(data=doubled("x", 60)), "over 1,000,000 values", id="shared-values"),
        pytest.param(lambda: doubled([], 60), "over 1,000,000 values", id="shared-lists-of-manifests"),
        pytest.param(lambda: config_map(data=doubled("x" * 2**20, 12)), "or 16 MiB", id="shared-text"),
        pytest.param(inside_itself, "inside itself", id="inside-itself"),
        pytest.param(lambda: config_map(data={"a": "x" * 4 * 2**20}), "limit of 3 MiB", id="large"),
    ],
)
def test_a_bomb_of_inline_objects_is_refused(build, message):
    with pytest.raises(SetupError, match=message):
        manifests.load(build())


@pytest.mark.parametrize(("count", "size"), [(1001, 1), (9, 2 * 2**20)], ids=["many", "large"])
def test_an_oversized_folder_is_refused_before_a_file_is_read(tmp_path, count, size):
    for number in range(count):
        (tmp_path / f"{number}.yaml").write_bytes(b"\xff" * size)  # Reading one would give another error.
    with pytest.raises(SetupError, match="holds over 1,000 manifests or 16 MiB"):
        manifests.load(tmp_path)


def test_sharing_within_the_limits_works():
    labels = {"app": "a"}
    inline = [config_map(name, data=labels) for name in "ab"]
    merged = PLAIN.replace("name: a", "name: c\n  labels: &labels {app: a}").replace("day: 2026-01-01", "<<: *labels")
    assert [each.body["data"] for each in manifests.load([inline, merged])] == [labels] * 3


@pytest.mark.parametrize("text", ["12:30", "1:" * 500_000 + "1", "1:" * 500 + "1.5"], ids=["time", "long", "float"])
def test_digits_with_colons_stay_text(text):
    (loaded,) = manifests.load(PLAIN.replace("2026-01-01", text))
    assert loaded.body["data"] == {"day": text}


def test_a_params_path_stays_inside_the_configured_folders(tmp_path, monkeypatch):
    for name in ("bundled", "ours", "private"):
        (tmp_path / name).mkdir()
        (tmp_path / name / f"{name}.yaml").touch()
    (tmp_path / "ours/link.yaml").symlink_to(tmp_path / "private/private.yaml")
    monkeypatch.setenv("NIGHTRIG_FOLDERS", str(tmp_path / "ours"))
    assert paths.user_file("ours.yaml", tmp_path / "bundled") == tmp_path / "ours/ours.yaml"
    assert paths.user_file("bundled.yaml", tmp_path / "bundled") == tmp_path / "bundled/bundled.yaml"
    for outside in ("../private/private.yaml", str(tmp_path / "private/private.yaml"), "link.yaml"):
        with pytest.raises(SetupError, match=r"outside the folders|There is no"):
            paths.user_file(outside, tmp_path / "bundled")
