"""When Kueue admitted a job. It makes a Workload for each job, which the job owns."""

from nightrig.platforms.kueue.spec import GROUP

ADMISSION = {f"Workload.{GROUP}": "Admitted"}
