"""Job lists and Kueue's objects, as people write them."""

import pytest
import yaml

from nightrig import SetupError
from nightrig.simulator.queueing import jobs, naming, queues
from tests.support.simulator import kueue_objects
from tests.support.simulator.kueue_objects import cluster_queue, flavor, manifest

POD = "name,cpu_milli,memory_mib,num_gpu,gpu_milli"


@pytest.fixture
def read_jobs(tmp_path):
    def read(columns, *rows):
        lines = [f"{POD},{columns}", *(f"j{index},1000,1024,1,1000,{row}" for index, row in enumerate(rows))]
        (tmp_path / "jobs.csv").write_text("\n".join(lines))
        return jobs.read(tmp_path / "jobs.csv")

    return read


@pytest.fixture
def read_queues(tmp_path):
    return lambda *objects: queues.read(kueue_objects.write(tmp_path / "queues.yaml", [flavor("any"), *objects]))


@pytest.mark.parametrize(
    ("columns", "rows", "durations"),
    [
        ("creation_time,duration", ["0,1.5", "3,1e2", '5,"2,5"', "7, 12 000 "], [1.5, 100, 2.5, 12000]),
        ("creation_time,scheduled_time,deletion_time", ["0,4,10", "1,,10", "2,10.0,10", "3,NaN,9"], [6, 9, 0, 6]),
        ("Creation Time,deletion_time,duration", ["0,10,3", "0,10,"], [3, 10]),
        ("creation_time,deletion_time", ["2025-07-10T09:00:00Z,2025-07-10 11:01:00+02:00"], [60]),
        ("creation_time,deletion_time", ["2025/07/10,2025-07-10 00:00:01.5 UTC"], [1.5]),
    ],
)
def test_durations(read_jobs, columns, rows, durations):
    assert (read_jobs(columns, *rows).durations / jobs.SECOND).tolist() == durations


@pytest.mark.parametrize(
    "rewrite",
    [
        lambda text: text,
        lambda text: "\ufeffMy jobs\r\n\r\n" + text.replace(",", ";").replace("\n", "\r\n"),
        lambda text: text.replace("\nb", "\n\n,,,,,,,\nb"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace(",", ", ").replace("team", '"team"'),
        lambda text: text.replace("team", '"team"').replace(",9,", ",9.0,"),
        lambda text: text.replace("9,\n", "9\n"),
    ],
)
def test_regular_and_irregular_files_read_alike(tmp_path, rewrite):
    text = f"{POD},creation_time,duration,queue\na,1,2,1,500,0.25,9,\nb,3,4,2,1000,7,9,team\n"
    (tmp_path / "jobs.csv").write_bytes(rewrite(text).encode())
    found = jobs.read(tmp_path / "jobs.csv")
    assert (found.names.to_pylist(), found.queues.values) == (["a", "b"], ["", "team"])
    assert (found.sizes.tolist(), found.arrivals.tolist()) == ([[500, 1, 2, 1], [2000, 3, 4, 1]], [250_000, 7_000_000])
    assert rewrite(text).splitlines()[found.lines[1] - 1].startswith("b")


def test_times_that_may_be_a_spreadsheets_days_get_a_warning(read_jobs, caplog):
    read_jobs("creation_time,deletion_time", "45848.375,45861.4", "45852.4,45852.5")
    assert "a spreadsheet's days" in caplog.text


def test_a_job_that_was_not_deleted_lasts_until_the_end(read_jobs, caplog):
    assert (read_jobs("creation_time,deletion_time", "0,50", "20,").durations / jobs.SECOND).tolist() == [50, 30]
    assert "jobs.csv:3: no deletion_time (1 in all)" in caplog.text


@pytest.mark.parametrize(
    ("columns", "rows", "message"),
    [
        ("duration", ["1"], ":1: no column creation_time"),
        ("creation_time", ["1"], ":2: this job has no duration and no deletion_time"),
        ("creation_time,duration", [], ": no rows"),
        ("creation_time,duration", ["0,1", ",1"], ":3: creation_time is empty"),
        ("creation_time,duration", ["0,1", "0,-1"], ":3: duration is -1"),
        ("creation_time,duration", ["0,5m"], ":2: duration is '5m', not a number; give seconds"),
        ("creation_time,duration", ["0,inf"], ":2: duration is 'inf'"),
        ("creation_time,duration", ['"1,234",1'], ":2: creation_time is 1,234, which can be read two ways"),
        ("creation_time,duration", ["1752138000000,1"], ":2: creation_time is 1752138000000; give seconds"),
        ("creation_time,duration", ["01/02/2024,1"], ":2: creation_time is '01/02/2024'; write it with the year first"),
        ("creation_time,duration", ["5,1", "2025-07-10,1"], ":3: creation_time is a date, but the first"),
        ("creation_time,deletion_time", ["5,4"], ":2: deletion_time is before"),
        ("creation_time,duration,replicas", ["0,1,", "0,1,0"], ":3: replicas is 0"),
        ("creation_time,duration", ["0,1\nj0,1,1,0,0,0,1"], ":3: the name 'j0' is already on line 2"),
        ("creation_time,duration", ["0,1\nx,1,1,2,500,0,1"], ":3: it asks for 500 milli-GPU on each of 2"),
    ],
)
def test_a_bad_job_is_refused_with_its_line(read_jobs, columns, rows, message):
    with pytest.raises(SetupError, match=f"jobs.csv{message}"):
        read_jobs(columns, *rows)


def test_what_kubectl_prints_is_read_without_warnings(tmp_path, caplog):
    defaults = {
        "namespaceSelector": {},
        "stopPolicy": "None",
        "flavorFungibility": {"whenCanBorrow": "Borrow", "whenCanPreempt": "TryNextFlavor"},
        "preemption": {"borrowWithinCohort": {"policy": "Never"}, "reclaimWithinCohort": "Never"},
    }
    queue = cluster_queue("a", 4, cohort="all", **defaults) | {
        "apiVersion": "kueue.x-k8s.io/v1beta1",
        "status": {"a": 1},
    }
    queue["metadata"] |= {"uid": "1", "finalizers": ["kueue.x-k8s.io/resource-in-use"]}
    items = [flavor("any", "A100"), queue, manifest("LocalQueue", "team", clusterQueue="a", stopPolicy="None")]
    (tmp_path / "all.yaml").write_text(yaml.safe_dump({"kind": "List", "items": items, "metadata": {}}))
    found = queues.read(tmp_path / "all.yaml")
    assert (found.flavors, list(found.cohorts), found.local_queues) == ({"any": "A100"}, ["all"], {"default/team": "a"})
    assert not caplog.text


def test_each_field_that_is_not_modelled_is_named(read_queues, caplog):
    spec = {"fairSharing": {"weight": 2}, "stopPolicy": "Hold", "admissionChecksStrategy": {"admissionChecks": [1]}}
    queue = cluster_queue("a", {"nominalQuota": 1, "borowingLimit": 0}, preemption={"withinQueue": "Any"}, **spec)
    queue["spec"]["resourceGroups"].append(kueue_objects.group({"spot": {"rdma/hca": 1}}))
    spot = manifest("ResourceFlavor", "spot", nodeLabels={"zone": "a"}, nodeTaints=[{"key": "x"}], topologyName="racks")
    read_queues(queue, spot, manifest("AdmissionCheck", "check"))
    others = ["resources.borowingLimit", "preemption.withinQueue", "rdma/hca", "zone", "nodeTaints", "topologyName"]
    assert [name for name in [*spec, *others, "kind AdmissionCheck"] if name not in caplog.text] == []
    assert all("queues.yaml:" in record.message for record in caplog.records)


@pytest.mark.parametrize(
    ("objects", "message"),
    [
        ([], "no ClusterQueue"),
        ([cluster_queue("a", 1)] * 2, "'a' is already at"),
        ([cluster_queue("a", -1)], "nominalQuota is -1"),
        ([cluster_queue("a", {"h100": 1})], "no ResourceFlavor 'h100'"),
        ([cluster_queue("a", 1, queueingStrategy="LIFO")], "queueingStrategy is 'LIFO'; write one of"),
        ([cluster_queue("a", {"nominalQuota": 1, "borrowingLimit": 1})], "borrowingLimit needs a cohort"),
        ([cluster_queue("a", {"nominalQuota": 1, "lendingLimit": 2}, cohortName="c")], "above nominalQuota"),
        ([cluster_queue("a", 1, preemption={"borrowWithinCohort": {"policy": "LowerPriority"}})], "needs reclaim"),
        ([cluster_queue("a", 1), manifest("Cohort", "c", parentName="c")], "its own ancestor"),
        ([cluster_queue("a", 1), manifest("WorkloadPriorityClass", "high") | {"value": "x"}], "value is 'x'"),
        ([manifest("ClusterQueue", "a", resourceGroups=[{"flavors": []}])], "coveredResources is missing"),
    ],
)
def test_bad_queues_are_refused_with_their_place(read_queues, objects, message):
    with pytest.raises(SetupError, match=rf"queues.yaml(:\d+)?: .*{message}"):
        read_queues(*objects)


def test_jobs_name_local_queues_and_priority_classes(read_jobs, read_queues, caplog):
    local = [manifest("LocalQueue", "main", clusterQueue=name) for name in "ab"]
    local[1]["metadata"]["namespace"] = "vision"
    high = manifest("WorkloadPriorityClass", "high") | {"value": 100}
    found = read_queues(cluster_queue("a", 1), cluster_queue("b", 1), *local, high)

    def look_up(*rows):
        listed = read_jobs("creation_time,duration,queue,priority", *(f"0,1,{row}" for row in rows))
        names, codes = naming.queues_of(listed, found)
        return [names[code] for code in codes], naming.priorities_of(listed, found).tolist()

    assert look_up("a,high", "vision/main,-3", ",") == (["a", "b", ""], [100, -3, 0])
    assert "jobs.csv:4: no queue (1 in all)" in caplog.text
    mistakes = {
        "main,0": "several LocalQueues",
        "c,0": "unknown queue",
        "a,hihg": "did you mean high",
        "a,0.5": "whole",
    }
    for row, message in mistakes.items():
        with pytest.raises(SetupError, match=f"jobs.csv:3: .*{message}"):
            look_up("a,0", row)
    with pytest.raises(SetupError, match="no job names a queue"):
        look_up(",0")


def test_a_missing_nested_field_is_named_without_the_fields_of_its_parent(tmp_path):
    path = tmp_path / "queues.yaml"
    path.write_text("kind: ClusterQueue\nmetadata: {name: a}\nspec: {resourceGroups: [{flavors: []}]}\n")
    with pytest.raises(SetupError, match=r"queues\.yaml:3: coveredResources is missing; add it$"):
        queues.read(path)
