"""Manifests as people save them, and paths as a trigger form gives them."""

import pytest

from nightrig import paths
from nightrig.errors import SetupError
from nightrig.kube import manifests

PLAIN = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\ndata:\n  day: 2026-01-01\n"
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60))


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
        ("", "holds no object"),
        (PLAIN.replace("kind", "Kind"), "a.yaml:1: .* Write kind, not Kind"),
        (PLAIN.replace("  name", "\tname"), "a.yaml:4: .* spaces, not tabs"),
        (PLAIN + PLAIN, "a.yaml:7: the key 'apiVersion' is given twice"),
        (f"{PLAIN}---\n{PLAIN}", "a.yaml:8: ConfigMap/a is also defined at"),
        (PLAIN.replace("ConfigMap", "Secret").replace("2026-01-01", "<redacted>"), "has lost its values"),
        (BOMB, "aliases expand"),
        ("[" * 150 + "]" * 150, "nested over 100 levels"),
        ("#" * 4 * 2**20, "larger than the limit of 3 MiB"),
    ],
    ids=["empty", "letter-case", "tab", "no-separator", "namesakes", "secret-from-xcom", "alias-bomb", "deep", "large"],
)
def test_a_broken_manifest_is_refused_with_its_place(tmp_path, text, message):
    (tmp_path / "a.yaml").write_text(text)
    with pytest.raises(SetupError, match=message):
        manifests.load(tmp_path / "a.yaml")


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
