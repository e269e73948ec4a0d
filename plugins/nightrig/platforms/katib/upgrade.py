"""Katib's work in flight: an Experiment in its first trial. The new controller must add a second."""

from nightrig.kube import objects
from nightrig.kube.objects import Object
from nightrig.kube.waits.conditions import described_as
from nightrig.platforms import in_flight


def _manifests(name: str, served: in_flight.Served) -> list[Object]:
    (experiment,) = in_flight.bundled("experiment")
    experiment["metadata"]["name"] = name  # Suggestions find Trials by the Experiment's name, in all namespaces.
    in_flight.mount_gate(experiment["spec"]["trialTemplate"]["trialSpec"]["spec"]["template"]["spec"])
    return [experiment]


@described_as("it has succeeded, and so has every trial of its budget")
def _has_succeeded(experiment: Object) -> bool:
    succeeded = objects.get_in(experiment, "status", "trialsSucceeded")
    return objects.is_true(experiment, "Succeeded") and succeeded == experiment["spec"]["maxTrialCount"]


WORK = in_flight.WorkInFlight(
    description="An Experiment in its first trial",
    manifests=_manifests,
    job_kind="Experiment",
    has_succeeded=_has_succeeded,
    changes={"Experiment": {"maxTrialCount": 2}},
)
