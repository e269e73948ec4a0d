"""The names of an MPIJob's pods."""

import re

from nightrig.kube import objects
from nightrig.kube.objects import Object
from nightrig.kube.waits import pulls
from nightrig.platforms.mpi import mpijob_real

_MAX_GENERATE_NAME = 58  # Kubernetes cuts the prefix of a generated name here, and adds five characters.


def of_submitted(submitted: Object | list[Object]) -> pulls.Pods:
    """Return the job's workers and launchers, and not those of a job whose name merely begins like it."""
    job = mpijob_real.job_among(submitted)
    name = objects.name(job)
    launcher = f"{name}-launcher-"[:_MAX_GENERATE_NAME]
    return pulls.Pods.of(job, rf"{re.escape(name)}-worker-\d+|{re.escape(launcher)}\w{{5}}")
