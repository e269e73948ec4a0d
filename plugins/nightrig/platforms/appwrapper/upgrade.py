"""AppWrapper's work in flight: a wrapped Job."""

from nightrig.kube.objects import Object
from nightrig.platforms import in_flight


def _manifests(name: str, served: in_flight.Served) -> list[Object]:
    (wrapper,) = in_flight.bundled("appwrapper")
    wrapper["spec"]["components"] = [{"template": in_flight.gated_job("wrapped")}]
    return [wrapper]


WORK = in_flight.WorkInFlight(
    description="An AppWrapper whose Job is running", manifests=_manifests, job_kind="AppWrapper"
)
