"""Kueue's objects with random quotas, flavors, cohorts and policies. `draw` is a `random.Random`."""

from tests.support.simulator.kueue_objects import flavor, group, manifest
from tests.support.simulator.naive_replay import GPU


def some_quota(draw, most, has_parent, unit=""):
    nominal = draw.randint(0 if has_parent else most // 2, most)
    quota = {"nominalQuota": f"{nominal}{unit}"}
    for limit in ("borrowingLimit", "lendingLimit"):
        if has_parent and draw.random() < 0.25:
            quota[limit] = f"{draw.randint(0, nominal)}{unit}"
    return quota


def some_groups(draw, layout, has_parent):
    def gpus():
        return {GPU: some_quota(draw, 12, has_parent)}

    def others():
        ample = draw.random() < 0.6
        cpu = 1000 if ample else some_quota(draw, 60, has_parent)
        memory = "100000Mi" if ample else some_quota(draw, 9000, has_parent, "Mi")
        return {"cpu": cpu, "memory": memory, "pods": 100 if ample else some_quota(draw, 16, has_parent)}

    models = draw.sample(["a100", "t4"], draw.choice([1, 2, 2]))
    if layout == "one flavor":
        return [group({"any": gpus() | others()})]
    if layout == "by model":
        return [group({name: gpus() | others() for name in models})]
    return [group({"any": others(), "spot": others()}), group({name: gpus() for name in models})]


def some_policies(draw):
    reclaim = draw.choice(["Never", "LowerPriority", "Any", "Any"])
    within = draw.choice(["Never", "LowerPriority", "LowerOrNewerEqualPriority"])
    preemption = {"withinClusterQueue": within, "reclaimWithinCohort": reclaim}
    if reclaim != "Never" and draw.random() < 0.4:
        threshold = draw.choice([{}, {"maxPriorityThreshold": 0}])
        preemption["borrowWithinCohort"] = {"policy": "LowerPriority", **threshold}
    searches = {name: draw.choice(["MayStopSearch", "TryNextFlavor"]) for name in ("whenCanBorrow", "whenCanPreempt")}
    if "MayStopSearch" not in searches.values():
        searches["preference"] = draw.choice(["BorrowingOverPreemption", "PreemptionOverBorrowing"])
    strategy = draw.choice(["StrictFIFO", "BestEffortFIFO"])
    return {"queueingStrategy": strategy, "preemption": preemption, "flavorFungibility": draw.choice([{}, searches])}


def some_queues(draw):
    layout = draw.choice(["one flavor", "by model", "two groups"])
    objects = [flavor("any"), flavor("spot"), flavor("a100", "A100"), flavor("t4", "T4")]
    cohorts = draw.choice([[""], ["all"], ["all"], ["left", "right", "all"]])
    if len(cohorts) > 1:
        objects.append(manifest("Cohort", "left", parentName="all", resourceGroups=some_groups(draw, layout, True)))
        objects.append(manifest("Cohort", "right", parentName="all"))
    for name in "abcd"[: draw.randint(2, 4)]:
        cohort = draw.choice(cohorts)
        groups = some_groups(draw, layout, bool(cohort))
        objects.append(manifest("ClusterQueue", name, cohortName=cohort, resourceGroups=groups, **some_policies(draw)))
    return objects
