import csv
import json
import os
import re
from pathlib import Path

import pytest

from nightrig.simulator.policies import POLICIES

RUN = ("-FGD", 700, "-BestFit", 300, "-tune", 1.2, "-tuneseed", 5, "--shuffle-pod=TRUE")
DESCHEDULE = ("-r", 0.1, "-p", "fragOnePod", "--pod-popularity-threshold", 80)


def as_json(cli, *flags):
    return json.loads(cli("simulate", "--json", *flags).out)


def only(pattern):
    (path,) = Path().glob(pattern)
    return path


def table(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def test_help_explains_each_policy(cli, capsys):
    with pytest.raises(SystemExit):
        cli("simulate", "--help")
    printed = " ".join(capsys.readouterr().out.split())
    assert all(f"-{name} W {policy.summary}" in printed for name, policy in POLICIES.items())


def test_without_e_only_the_configs_are_written(cli, trace):
    cli("simulate", "-f", "trace", "-d", "out", *RUN)
    assert sorted(path.name[:-12] for path in Path("out").iterdir()) == [
        "cc_owtrace_dr0.0_tn1.2_ts5_if1.0",
        "sc_BestFit300_FGD700_deshare_gsFGDScore",
    ]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ((), "no input; give -f"),
        (("-f", "absent"), "absent: no such file or folder"),
        (("-f", "."), "no pods.csv and no YAML file here"),
        (("-f", "trace", "-p", "evictAll"), "unknown descheduling policy 'evictAll'"),
        (("-f", "trace", "-n", "absent", "-e"), "absent: no such file or folder"),
        (("-f", "trace", "-d", "trace/pods.csv"), "cannot write"),
        (("--configs", "a", "b", "-FGD", 1), "set FGD there"),
    ],
)
def test_bad_flags_are_refused(cli, trace, flags, message):
    assert message in cli("simulate", *flags, expect=2).err


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("cc*", "appList: null", "appList: [{path: chart, chart: true}]", ":6: Helm charts are not supported"),
        ("cc*", "ratio: 1.2", "ratio: lots", r":\d+: tune is 'lots'"),
        ("cc*", "kind: Config", "kind: Pod", ":1: expected one document of kind Config"),
        ("sc*", "name: FGDScore\n        weight", "name: ImageLocality\n        weight", r":\d+: unknown score plugin"),
        ("sc*", "Score: 100", "Score: 50", ":3: the simulator scores every node"),
    ],
)
def test_a_bad_config_file_is_refused_with_its_place(cli, trace, file, old, new, message):
    cli("simulate", "-f", "trace", *RUN)
    only(file).write_text(only(file).read_text().replace(old, new))
    assert re.search(r"\.yaml" + message, cli("simulate", "--configs", only("cc*"), only("sc*"), expect=2).err)


@pytest.mark.slow
def test_config_files_run_as_their_flags_do(cli, trace):
    flags = ("-f", "trace", *RUN, *DESCHEDULE, "-DotProd", 200, "-dimext", "extend", "-norm", "pod", "-n", "trace")
    cli("simulate", *flags)
    assert as_json(cli, "--configs", only("cc*"), only("sc*")) == as_json(cli, *flags)


@pytest.mark.slow
def test_a_scheduler_config_may_keep_fgd_from_choosing_devices(cli, trace):
    cli("simulate", "-f", "trace", *RUN)
    only("sc*").write_text(only("sc*").read_text().replace("gpuSelMethod: FGDScore", "gpuSelMethod: worst"))
    worst = as_json(cli, "-f", "trace", *RUN, "-dimext", "merge", "-gpusel", "worst")
    assert as_json(cli, "--configs", only("cc*"), only("sc*")) == worst != as_json(cli, "-f", "trace", *RUN)


@pytest.mark.slow
def test_the_log_has_what_the_papers_script_reads(cli, trace):
    expected = as_json(cli, "-f", "trace", *RUN)
    phase = expected["phases"]["InitSchedule"]
    printed = cli("simulate", "-f", "trace", *RUN, "-e", "-b").out
    assert f"Unscheduled pods: {expected['unscheduled']}" in printed
    log = Path(f"log-{only('cc*').name}-{only('sc*').name}.log").read_text()
    first, *rest = re.findall(r'^time="\d{4}-\S+Z" level=info msg="(.*)"$', log, re.MULTILINE)
    assert first == "Number of original workload pods: 90"
    assert all(message.endswith("\\n") for message in rest)
    text = "\n".join(message.removesuffix("\\n") for message in rest)

    attempts = re.findall(r"^\[(\d+)\] attempt to create pod\(paib-gpu/\S+\)$", text, re.MULTILINE)
    assert attempts == [str(number) for number in range(len(phase["placements"]) + expected["unscheduled"])]
    failed = r"\[deletePod\] attempt to delete a non-scheduled pod\((\S+)\)\n\[\d+\] failed to schedule pod\(\1\): <"
    listed = re.findall(r"^  (\S+): <CPU: [ \d]{3}\.\d\d, GPU: \d x \{[\d ]{4}\}m \(\w+\)>$", text, re.MULTILINE)
    assert re.findall(failed, text) == listed
    assert text.endswith(f"there are {len(listed)} unscheduled pods")

    reports = re.findall(
        r"\[Report\]; Frag amount: (\S+); Frag ratio: (\S+)%; Q124 ratio: (\S+)%; \(origin\)\n"
        r"\[Alloc\]; Used nodes: (\d+); Used GPUs: (\d+); Used GPU Milli: (\d+); "
        r"Total GPUs: (\d+); Arrived GPU Milli: \d+",
        text,
    )
    percent, gpus = phase["fragmentation_percent"], phase["allocation"]["Gpu"][1]
    q124 = percent["q1_lack_both"] + percent["q2_lack_gpu"] + percent["q4_lack_cpu"]
    final = (phase["frag_milli"], percent["frag_gpu_milli"], q124, 12, gpus, phase["allocation"]["MilliGpu"][0], gpus)
    assert (len(reports), tuple(map(float, reports[-1]))) == (len(attempts), pytest.approx(final, abs=0.02))

    block = text[text.index("========== Cluster Analysis Results (InitSchedule)") :].splitlines()
    assert block[2].startswith("    MilliCpu:")
    assert block[2].endswith("({}/{})".format(*phase["allocation"]["MilliCpuLeft"]))
    assert re.fullmatch(rf"frag_gpu_milli: +\S+ x 10\^3 \( ?{percent['frag_gpu_milli']:.2f}%\)", block[15])


@pytest.mark.slow
def test_e_without_b_runs_in_the_background(cli, trace):
    printed = cli("simulate", "-f", "trace", "-d", "out", *RUN, "-e").out
    assert os.waitpid(int(re.search(r"process (\d+)", printed)[1]), 0)[1] == 0
    assert "Cluster Analysis Results" in only("out/log-*.log").read_text()


@pytest.mark.slow
@pytest.mark.parametrize("tag", ["InitSchedule", "PostDeschedule"])
def test_a_snapshot_reads_back_as_the_same_cluster(cli, trace, tag):
    first = as_json(cli, "-f", "trace", "-BestFit", 1, *DESCHEDULE, "-tune", 1.2, "-y", "snapshots")
    again = as_json(cli, "-f", f"snapshots/{tag}", "-Random", 1, "-gpusel", "random")
    assert first["evicted"]
    for part in ("placements", "allocation"):
        assert again["phases"]["InitSchedule"][part] == first["phases"][tag][part]
    assert again["unscheduled"] == Path(f"snapshots/{tag}/pod-snapshot.yaml").read_text().count("pod-unscheduled")


@pytest.mark.slow
def test_csv_snapshots_add_up_and_keep_names_as_text(cli, trace):
    (trace / "pods.csv").write_text((trace / "pods.csv").read_text().replace("synthetic-pod-0000000", "=1+1"))
    phase = as_json(cli, "-f", "trace", "-BestFit", 1, "-z", "csv")["phases"]["InitSchedule"]
    nodes, pods = table("csv/InitSchedule/node-snapshot.csv"), table("csv/InitSchedule/pod-snapshot.csv")
    assert {row["pod"].lstrip("'"): f"{row['node']}:{row['gpu_index']}" for row in pods} == phase["placements"]
    assert pods[0]["pod"] == "'=1+1"
    for column, resource, unit in (("gpu_milli_left", "MilliGpu", 1), ("memory_mib_left", "Memory", 2**20)):
        used, total = phase["allocation"][resource]
        assert unit * sum(int(row[column]) for row in nodes) == total - used
    assert sum(int(row["num_pod"]) for row in nodes) == len(pods)


@pytest.mark.slow
def test_an_apps_pods_are_scheduled_last(cli, trace):
    Path("app").mkdir()
    Path("app/job.yaml").write_text(
        "{kind: Job, metadata: {name: huge}, spec: {completions: 3, template: "
        "{spec: {containers: [{resources: {requests: {cpu: 999}}}]}}}}"
    )
    plain, with_app = as_json(cli, "-f", "trace"), as_json(cli, "-f", "trace", "-a", "app")
    assert with_app == plain | {"unscheduled": plain["unscheduled"] + 3}


@pytest.mark.slow
def test_it_says_when_it_ignores_times_and_gives_the_same_result(cli, trace, caplog):
    plain = as_json(cli, "-f", "trace")
    assert not caplog.records
    header, *rows = (trace / "pods.csv").read_text().splitlines()
    (trace / "pods.csv").write_text(
        "\n".join([f"{header},Creation_Time,deletion_time", *(f"{row},5," for row in rows)])
    )
    assert as_json(cli, "-f", "trace") == plain
    (warning,) = caplog.messages
    assert re.search(r"trace/pods.csv: its times \(creation_time\) are ignored.* `nightrig replay ", warning)
