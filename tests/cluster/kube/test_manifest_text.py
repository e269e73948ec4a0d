"""Manifests mean what they mean to kubectl, when we read them and when we write them."""

import json
import random

import pytest

from nightrig import paths, yamlfile
from nightrig.errors import SetupError
from nightrig.kube import manifests
from nightrig.kube.manifests import kubectl_yaml
from nightrig.platforms.katib.manifests import experiments
from nightrig.profiles import reading
from nightrig.simulator.sweep import definition
from tests.support import kubectl

HEAD = "apiVersion: test.nightrig.io/v1\nkind: Sample\nmetadata: {name: NAME}\n"
JSON_HEAD = '{"apiVersion": "test.nightrig.io/v1", "kind": "Sample", "metadata": {"name": "NAME"}'

SCALARS = """
    -1e-5 1e3 1E+3 1.e3 1.0 -0.0 -0 +1 .5 -.5 +.5e1 ._5 .5_0 .5_ .5e1_0 5. . 1e 1e999 1e-999 1e21 1e20 123456789.125 0
    007 010 08 09.5 0o17 0O17 0o8 -0o17 0x1F 0X1f -0x1F 0x 0x_1 0x1p3 0b101 0B11 -0b11 0b-11 0b+1 0b2 1_000 1__0 _1 1_
    -_1 12:30 1:2:3 190:20:30.15 -1:30 y Y n N yes Yes YES yEs no on On oN off OFF true True TRUE tRUE false ~ null Null
    NULL nULL 2026-01-01 2026-1-1 2026-01-01T10:00:00Z 2026-13-45 .inf -.inf +.Inf .INF .iNF .nan .NaN -.nan inf NaN
    Infinity = << 1,000 9223372036854775807 9223372036854775808 -9223372036854775808 -9223372036854775809
    18446744073709551615 +9223372036854775808 18446744073709551616 9007199254740993 9007199254740993.0
    9.223372036854775e18 0xFFFFFFFFFFFFFFFF 0x1FFFFFFFFFFFFFFFF 07777777777777777777777777 1.10 1.2.3 100m 1Gi 1e3m 0.1
    16777217.0 1e6 100000.0 3.5e38 1e-46 1234e567 \uff11\uff12 1\u0663
""".split()  # noqa: SIM905
TAGS = ["!!str", "!!int", "!!float", "!!bool", "!!null", "!", "!custom"]
STRUCTURES = [
    "a: &a {x: 1, z: 1}\nb: {<<: *a, x: 2}\n",
    "a: &a {x: 1, z: 1}\nb: {x: 2, <<: *a}\n",
    "a: &a {x: 1}\nb: &b {x: 2, z: 2}\nc: {<<: [*a, *b]}\nd: {<<: *a, <<: *b}\n",
    "a: &a {x: 1}\nb: {'<<': *a}\nc: {!!merge <<: *a}\nd: {<<: {<<: *a, w: 1}}\n",
    "a: {<<: 1}\n",
    "a: {<<: }\n",
    "a: &a [{x: 1}]\nb: {<<: *a}\n",
    "a: &a 1\nb: *a\nc: &a 2\nd: *a\n",
    "a: &a 1e6\n*a : key\nb: *a\n",
    "a: *absent\n",
    "a: &a 1\n---\n" + HEAD.replace("NAME", "NAME-2") + "b: *a\n",
    "a: 1\n--- # next\n" + HEAD.replace("NAME", "NAME-2") + "...\n---\n---\n# nothing\n",
    "a: 1\n---# next\n" + HEAD.replace("NAME", "NAME-2"),
    "a: {{ .Values.a }}\n",
    "? [a]\n: 1\n",
    "a:\nb: ''\nc: []\nd: {}\ne: [~, null, ]\nf: {g}\n",
    "a: |\n  no newline at the end",
    "a: >\n  folded\n  text",
    "a: |+\n  kept\n\n",
    "a: |-\n  1e3\nb: >-\n  y\n",
    "a: |\r\n  from\r\n  Windows\r\n",
    "a: one\n  two\n\n  three # remark\nb: 1\n  2\n",
    r"""a: ["it\'s", 'C:\', "\\'", "\\\'", it\'s, 'a\''b', "\u00e9\x41\e\_\N\U0001F600"]""" + "\nb: |\n  it\\'s\n",
    'a: "\\q"\n',
    "a: [http://b:80/c, b:c, {b:c}, {b: c:d}, {'b':c}, -, -b]\n",
    "a: !!binary aGVsbG8=\nb: !!binary |\n  aGVs\n  bG8=\nc: !!timestamp 2026-01-01\n",
    "a: !!binary '*'\n",
    "a: !!set {b, c}\nb: !!omap [c: 1]\nc: !custom {d: 1}\nd: !!int '12'\n",
    "a:\t1\nb: c\td\t\n",
]
JSON_TAILS = [
    ', "a": [1e-5, -1E5, 1.0, 1.50, -0, -0.0, 1e21, 9223372036854775807, 9223372036854775808, 1e-999, true, null]}',
    ', "a": ["y", "1e3", "\\ud83d\\ude00", "\\/", "\u2028 \x85 \x7f"], "<<": {"b": 1}, "1e3": 1}',
    ',\n\t"a"\n\t:\n\t{"' + "k" * 2000 + '":1}\n}\n',
    "}" + JSON_HEAD.replace("NAME", "NAME-2") + "}\n" + JSON_HEAD.replace("NAME", "NAME-3") + "}",
    "}\n---\n" + HEAD.replace("NAME", "NAME-2") + "a: 1e3\n",
    ', "a": [NaN, Infinity, 010, y, 1e3,]} # not JSON, but YAML',
    ', "a": 1e999}',
    ', "a": ' + "9" * 5000 + "}",
    ', "a": ',
]


def scalars(seed, count):
    """The chosen ones, and text that is made of the parts of numbers."""
    parts = [*"0011789", *"+-._eE:", "0x", "0o", "0b", "f", "00", "e-", "e+", "4294967296"]
    rng = random.Random(seed)
    return [*SCALARS, *("".join(rng.choices(parts, k=rng.randint(1, 6))) for _ in range(count))]


def exactly(value):
    """Python takes 1, 1.0 and True for equal, and JSON does not."""
    return json.dumps(value, sort_keys=True)


def disagreements(sandbox, folder, texts):
    """Each text is a file of its own. Both must read the same objects from it, or both refuse it."""
    ours = {}
    for number, text in enumerate(texts):
        file = folder / f"{number}.{'json' if text.startswith('{') else 'yaml'}"
        file.write_bytes(text.replace("NAME", f"case{number}").encode())
        try:
            ours[number] = {each.body["metadata"]["name"]: each.body for each in manifests.load(file)}
        except SetupError:
            ours[number] = None
    read = kubectl.read(sandbox, folder)
    assert len(read) > len(texts) / 2
    found = []
    for number, text in enumerate(texts):
        names = [f"case{number}{suffix}" for suffix in ("", "-2", "-3") if f"NAME{suffix}" in text]
        theirs = {name: read[name] for name in names} if all(name in read for name in names) else None
        if exactly(ours[number]) != exactly(theirs):
            found.append({"text": text.removeprefix(HEAD), "ours": ours[number], "kubectl": theirs})
    return found


def test_scalars_are_read_as_kubectl_reads_them(sandbox, tmp_path):
    words = scalars(seed=1, count=600)
    texts = [f"{HEAD}plain: {each}\nquoted: '{each}'\n" for each in words]
    texts += [f"{HEAD}keys:\n  {each}: 1\n" for each in words]
    texts += [f"{HEAD}tagged: {tag} {each}\n" for tag in TAGS for each in random.Random(tag).sample(SCALARS, 30)]
    assert disagreements(sandbox, tmp_path, texts) == []


def test_merges_anchors_blocks_and_json_are_read_as_kubectl_reads_them(sandbox, tmp_path):
    texts = [*(HEAD + each for each in STRUCTURES), *(JSON_HEAD + each for each in JSON_TAILS)]
    assert disagreements(sandbox, tmp_path, texts) == []


def test_the_bundled_manifests_are_read_as_kubectl_reads_them(sandbox):
    for folder in sorted((paths.include() / "manifests").iterdir()):
        theirs = kubectl.read(sandbox, folder)
        ours = {each.body["metadata"]["name"]: each.body for each in manifests.load(folder)}
        assert exactly(ours) == exactly(theirs)


def test_kubectl_reads_back_what_we_write(sandbox, tmp_path):
    rng = random.Random(2)
    parts = [
        "\n",
        "\n",
        " ",
        "\t",
        "\r",
        "---",
        "...",
        "#",
        ": ",
        "'",
        '"',
        "\\",
        "é",
        "\x85",
        "\u2028",
        "😀",
        "word " * 30,
    ]
    texts = [*scalars(seed=2, count=600), "", *("".join(rng.choices(parts, k=rng.randint(1, 6))) for _ in range(300))]
    numbers = [0, -1, 2**63 - 1, 1e-5, -1.5e300, 1e22, 0.1, True, None]
    written = {
        f"case{number}": {"apiVersion": "v1", "kind": "Sample", "metadata": {"name": f"case{number}"}, "spec": spec}
        for number, spec in enumerate([numbers, *({"key " + each: [each], each: each} for each in texts)])
    }
    (tmp_path / "all.yaml").write_text("".join(f"---\n{kubectl_yaml.dump(each)}" for each in written.values()))
    read = kubectl.read(sandbox, tmp_path / "all.yaml")
    assert [each["spec"] for name, each in written.items() if exactly(read.get(name)) != exactly(each)] == []
    assert [each.body for each in manifests.load(tmp_path / "all.yaml")] == list(written.values())


@pytest.mark.slow
def test_the_manifests_command_quotes_what_kubectl_would_take_for_a_number(nightrig, tmp_path):
    (tmp_path / "a.yaml").write_text(f"{HEAD}text: ['1e-5', 'y', '0o17']\nnumber: 1e-5\n".replace("NAME", "a"))
    (tmp_path / "own.py").write_text(
        "from nightrig import ApplyOperator, scenario\n"
        "@scenario(checks={'A': 'It is created'})\n"
        "def own():\n"
        "    ApplyOperator(task_id='a', check='A', manifest='a.yaml')\n"
        "own()\n"
    )
    assert "text:\n- '1e-5'\n- 'y'\n- '0o17'\nnumber: 1.0e-05\n" in nightrig("manifests", "own.py").output


def test_a_file_a_folder_and_inline_text_are_read_alike(tmp_path):
    text = f"{HEAD}spec: [-1e-5, 1e3, 0o17, y, 12:30]\n"
    (tmp_path / "a.yaml").write_text(text)
    for source in (text, tmp_path / "a.yaml", tmp_path, f'{JSON_HEAD}, "spec": [-1e-5, 1e3, 15, true, "12:30"]}}'):
        assert exactly(manifests.load(source)[0].body["spec"]) == '[-1e-05, 1000, 15, true, "12:30"]'


def test_an_experiments_goal_with_an_exponent_is_a_number(tmp_path, monkeypatch):
    (experiment, *_) = manifests.load(paths.include() / "manifests/katib_e2e")
    experiment.body["spec"]["objective"]["goal"] = "GOAL"
    (tmp_path / "a.yaml").write_text(kubectl_yaml.dump(experiment.body).replace("GOAL", "-1e-5"))
    monkeypatch.setenv("NIGHTRIG_FOLDERS", str(tmp_path))
    (planned,) = experiments({"experiments": "a.yaml", "trial_pod_annotations": {}, "resume_all": False}, "x")
    assert planned["manifest"]["spec"]["objective"]["goal"] == -1e-5


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEAD + "a:\n  b: .inf\n", ":5: JSON has no infinity"),
        (HEAD + "a:\n  null: 1\n", ":5: a key is null"),
        (HEAD + "a: {{ .Values.a }}\n", ":4: .* if this is a template, render it"),
        (HEAD + "y: 1\non: 2\n", ":5: the key 'true' is given twice"),
        (HEAD + "a: *b\n", ":4: this alias has no anchor"),
        (JSON_HEAD + ',\n"a": 1,\n"a": 2}', ":3: the key 'a' is given twice"),
        (JSON_HEAD + '}\n\n{"kind": "Sample"}', ":3: the object has no apiVersion"),
        (JSON_HEAD + ', "a": ' + "[" * 150 + "]" * 150 + "}", "nested over 100 levels"),
    ],
    ids=["infinity", "null-key", "template", "same-key", "alias", "json-same-key", "second-json", "deep-json"],
)
def test_what_has_no_clear_meaning_is_refused_with_its_line(text, message):
    with pytest.raises(SetupError, match=message):
        manifests.load(text)


def test_lists_and_empty_labels_are_taken_as_the_api_server_gives_and_takes_them():
    items = "apiVersion: v1\nkind: ConfigMapList\nitems:\n- metadata: {name: a, labels: {b: }}\n"
    (loaded,) = manifests.load([items, "apiVersion: v1\nkind: List\nitems:\n"])
    assert loaded.body == {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a", "labels": {"b": ""}}}


def test_profiles_and_sweeps_keep_the_reading_of_yaml_1_1(tmp_path):
    (document,) = yamlfile.parse("a: [1e3, 1.0, 0o17, y, on]\n1: {x: 1, <<: {x: 2}}\nb: |\n  c", "text")
    assert repr(document.value) == "{'a': ['1e3', 1.0, '0o17', 'y', True], 1: {'x': 1}, 'b': 'c'}"
    (tmp_path / "profiles.yaml").write_text("format: 1\nclusters:\n  n:\n    connection: n\n    labels: {y: 1e3}\n")
    (profile,) = reading.read(tmp_path / "profiles.yaml")
    assert (profile.name, profile.settings.labels) == ("n", {"y": "1e3"})
    sweep = "nodes: synthetic:nodes\ntraces: [synthetic:mixed]\npolicies: [FGD]\ntune: 1.5\n<<: {tune: 2}\nseeds: 1\n"
    (tmp_path / "sweep.yaml").write_text(sweep)
    assert definition.read(tmp_path / "sweep.yaml").tune == 1.5
