import pytest

from nightrig.errors import SetupError
from nightrig.simulator import Node, Pod, inputs
from nightrig.simulator.inputs import csv_traces

HEADER = "name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec\n"
CLEAN = HEADER + "café,12000,16384,1,1000,T4|2080\nb,500,0,0,0,\n"
PODS = [Pod("café", 12000, 16384, 1, 1000, "T4|2080"), Pod("b", 500, 0)]

SAVED_AS = {
    "clean": CLEAN,
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16 with tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows-1252": CLEAN.encode("cp1252"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "semicolons": "sep=;\n" + CLEAN.replace(",", ";").replace("12000", "12000,0"),
    "pipes": CLEAN.replace(",", "|").replace("T4|2080", '"T4|2080"'),
    "other case": CLEAN.replace(HEADER, "Name,CPU Milli,MEMORY_MIB,Num-GPU,gpu_milli,GPU_Spec\n"),
    "other order": "gpu_spec,gpu_milli,qos,num_gpu,memory_mib,cpu_milli,name\n"
    "T4|2080,1000,LS,1,16384,12000,café\n,0,,0,0,500,b",
    "spaces": CLEAN.replace(",", " , ").replace("|", " | "),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,,,,\n"),
    "title row": '"Pods, March",,\n\n' + CLEAN,
    "pandas": "," + HEADER + "0,café,12000.0,16384.000,1.0,1e3,T4|2080.0\n1,b,500.0,0.0,0.0,,nan\n",
    "grouped digits": CLEAN.replace("12000", '"12,000.00"').replace("16384", "16\u202f384"),
    "short and long rows": HEADER + "café,12000,16384,1,1000,T4|2080,,\nb,500,0,0,0\n",
    "the converter's quirks": HEADER + "café,12000,16384,1,8000,|T4||2080\nb,500,0,0,300,T4\n",
}


def read(tmp_path, content):
    (tmp_path / "pods.csv").write_bytes(content.encode() if isinstance(content, str) else content)
    return inputs.read_pods(tmp_path / "pods.csv", [])


@pytest.mark.parametrize("way", SAVED_AS)
def test_every_way_of_saving_gives_the_same_pods(tmp_path, way):
    assert read(tmp_path, SAVED_AS[way]) == PODS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Title\n" + CLEAN.replace("num_gpu", "gpus"), ":2: no column num_gpu; the header must name"),
        (CLEAN.replace("gpu_spec", "NAME"), ":1: the column name is there twice"),
        (CLEAN + "\nc,-1,0,0,0,", ":5: cpu_milli is -1, which is negative; give"),
        (CLEAN + "c,1,0,0.5,0,", ":4: num_gpu is 0.5, which is a fraction; give"),
        (CLEAN + "c,12.000,0,0,0,", ":4: cpu_milli is 12.000, which can be read two ways"),
        (CLEAN + "c,1,16Gi,0,0,", ":4: memory_mib is '16Gi', not a number"),
        (CLEAN + "c,1e99,0,0,0,", ":4: cpu_milli is 1000.*from 0 to 100,000,000"),
        (CLEAN + "c,1", ":4: num_gpu is empty"),
        (CLEAN + "c,1,0,2,500,", ":4: it asks for 500 milli-GPU on each of 2 GPUs"),
        (CLEAN + "c,1,0,1,500,T4,P100", ":4: 7 cells under 6 columns"),
        (CLEAN + 'c,1,0,1,500,"T4\nd,1,0,0,0,\n', ":4: a quote here runs on"),
        (CLEAN + " b ,1,0,0,0,", ":4: the name 'b' is already on line 3; rename"),
        (CLEAN + "Total,9,9,1,1000,", ":4: 'Total' looks like a spreadsheet's row of totals"),
        (CLEAN + ",1,0,0,0,", ":4: the name is empty"),
        (CLEAN + "c\x1b[2J,1,0,0,0,", ":4: the name .* unprintable"),
        (HEADER, ": no rows under the header"),
        ("", ":1: no column name"),
        (b"PK\x03\x04\x00\x00", ": not a text file"),
    ],
)
def test_a_bad_trace_is_refused_with_its_place(tmp_path, content, message):
    with pytest.raises(SetupError, match="pods.csv" + message):
        read(tmp_path, content)


def test_a_file_over_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(csv_traces, "MAX_BYTES", 10)
    with pytest.raises(SetupError, match="larger than the limit"):
        read(tmp_path, CLEAN)


def test_a_pod_list_finds_the_node_list_beside_it(tmp_path):
    (tmp_path / "march.csv").write_text(CLEAN)
    (tmp_path / "my_nodes.csv").write_text("sn,cpu_milli,memory_mib,gpu,model\nn,1,2,0,\nm,3,4,16,T4\n")
    assert inputs.read_cluster(tmp_path / "march.csv") == ([Node("n", 1, 2), Node("m", 3, 4, 16, "T4")], PODS)
    (tmp_path / "other_nodes.csv").touch()
    with pytest.raises(SetupError, match="2 files match"):
        inputs.read_cluster(tmp_path / "march.csv")
