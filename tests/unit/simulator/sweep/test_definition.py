import pytest

from nightrig import paths
from nightrig.errors import SetupError
from nightrig.simulator import Settings
from nightrig.simulator.sweep import definition

CLEAN = """\
nodes: trace/nodes.csv
traces: [trace/pods.csv]
policies: [FGD, DotProd]
seeds: [42, 43]
tune: 1.3
shuffle: true
"""


def read(tmp_path, text):
    (tmp_path / "sweep.yaml").write_bytes(text.encode())
    return definition.read(tmp_path / "sweep.yaml")


def test_policies_get_the_papers_labels_and_settings_or_their_own(trace, tmp_path):
    sweep = read(tmp_path, CLEAN.replace("FGD", '{name: mix, args: "-FGD 700 -BestFit 300"}'))
    shared = {"seed": 43, "tune": 1.3, "shuffle": True}
    assert {case: sweep.settings(case) for case in sweep.cases(seeds=[43])} == {
        ("pods", "02-DotProd", 43): Settings(weights={"DotProd": 1000}, dim_ext="merge", **shared),
        ("pods", "mix", 43): Settings(weights={"FGD": 700, "BestFit": 300}, **shared),
    }
    assert {case.policy for case in sweep.cases(["MIX", "bestfit"])} == {"mix", "05-BestFit"}


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "  \r\n\r\n"),
        "# My sweep\n---\nversion: 1\n" + "".join(reversed(CLEAN.splitlines(keepends=True))),
        CLEAN.replace("seeds", "Seeds").replace("FGD", "fgd").replace("DotProd", "02-dotprod").replace("true", "'Yes'"),
        CLEAN.replace("[42, 43]", "[42.0, '43']").replace("1.3", "1,3"),
        CLEAN.replace("[42, 43]", "42 - 43").replace("[FGD, DotProd]", "FGD; DotProd"),
        CLEAN.replace("[trace/pods.csv]", "trace\\pods.csv").replace("FGD", "{name: FGD}"),
    ],
)
def test_every_way_of_writing_gives_the_same_sweep(trace, tmp_path, text):
    assert read(tmp_path, text) == read(tmp_path, CLEAN)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("FGD", "FDG", r":3: unknown policy 'FDG' \(did you mean FGD\?\); choose from Random"),
        ("FGD", "dotprod", ":3: there is already a policy called 02-DotProd"),
        ("FGD", "{name: x, args: -FGD 1 -y /tmp}", ":3: unrecognized arguments: -y /tmp; args takes"),
        ("FGD", "{name: x, args: -FGD 0.5}", ":3: argument -FGD: invalid int value"),
        ("FGD", "{args: -FGD 1}", ":3: name is missing"),
        ("seeds: [42, 43]\n", "", ":1: seeds is missing"),
        ("seeds", "seed", r":4: unknown key 'seed' \(did you mean seeds\?\)"),
        ("tune", "Seeds", ":5: the key seeds is given twice"),
        ("43", "42", ":4: there is already a seed called 42"),
        ("43", "-1", ":4: '-1' is not a seed"),
        ("43", "4.5", ":4: '4.5' is not a seed"),
        ("43", "1-999999999999999999", ":4: .* more than 100,000 seeds"),
        ("43", "43-60000", ":4: that makes 119,918 runs"),
        ("[42, 43]", "[]", ":4: the list is empty"),
        ("1.3", "130", ":5: tune is 130; give a ratio"),
        ("1.3", "high", ":5: tune is 'high'; write a number"),
        ("true", "maybe", ":6: shuffle is 'maybe'; write true or false"),
        ("trace/pods.csv", "trace/pods.csv, ./trace/pods.csv", ":2: there is already a trace called pods"),
        ("trace/pods", "absent", ":2: 'absent.csv' is not in .*; paths are relative to the sweep file"),
        ("trace/pods", "openb/absent", ":2: .* run `nightrig traces fetch openb`"),
        ("trace/pods.csv", "'synthetic:real'", ":2: unknown synthetic source"),
        ("shuffle: true", "version: 2", ":6: this nightrig reads version 1"),
        (CLEAN, "[a]", ":1: the document is"),
    ],
)
def test_a_bad_sweep_file_is_refused_with_its_place(trace, tmp_path, old, new, message):
    with pytest.raises(SetupError, match="sweep.yaml" + message):
        read(tmp_path, CLEAN.replace(old, new))


def test_a_bad_last_trace_is_refused_before_any_run(cli, trace, tmp_path, own_storage):
    (trace / "z.csv").write_text((trace / "pods.csv").read_text() + "late,-1,0,0,0,\n")
    read(tmp_path, CLEAN.replace("pods.csv", "pods.csv, trace/z.csv"))
    assert "z.csv:92: cpu_milli is -1" in cli("sweep", "sweep.yaml", "--out", "out", expect=2).err
    assert not own_storage.exists()
    assert not (tmp_path / "out").exists()


def test_a_trace_that_cannot_reach_the_load_is_refused(cli, trace, tmp_path):
    (trace / "pods.csv").write_text("name,cpu_milli,memory_mib,num_gpu,gpu_milli\na,1,1,0,0\n")
    read(tmp_path, CLEAN)
    assert "pods.csv: no pod asks for a GPU" in cli("sweep", "sweep.yaml", expect=2).err


def test_the_bundled_offline_sweep_is_all_synthetic():
    sweep = definition.read(paths.include() / "sweeps" / "synthetic.yaml")
    assert sweep.synthetic == ["synthetic_nodes", *sweep.traces]
