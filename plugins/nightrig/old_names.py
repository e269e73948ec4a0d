"""Where the functions that a released version named in a deferred wait are now.

A wait stores its conditions by import path, and may be resumed after an upgrade. Moving one needs a row here.
"""

from types import MappingProxyType

MOVED = MappingProxyType(
    {
        "nightrig.checks.appwrapper:ended_well": "nightrig.platforms.appwrapper.checks:has_succeeded",
        "nightrig.checks.appwrapper:has_failed": "nightrig.platforms.appwrapper.checks:has_failed",
        "nightrig.checks.appwrapper:has_run": "nightrig.platforms.appwrapper.checks:has_run",
        "nightrig.checks.katib.judging:failed_without_restarting": (
            "nightrig.platforms.katib.checks:failed_without_restarting"
        ),
        "nightrig.checks.katib.judging:fits_the_policy": "nightrig.platforms.katib.checks:fits_resume_policy",
        "nightrig.checks.katib.judging:has_failed": "nightrig.platforms.katib.checks:has_failed",
        "nightrig.checks.katib.judging:restarted": "nightrig.platforms.katib.checks:restarted",
        "nightrig.checks.katib.judging:succeeded_again": "nightrig.platforms.katib.checks:succeeded_again",
        "nightrig.checks.katib.refusals:has_a_refused_pod": "nightrig.platforms.katib.events:has_a_refused_pod",
        "nightrig.checks.mpijob:has_the_jobs_reason": "nightrig.platforms.mpi.checks:has_the_jobs_reason",
        "nightrig.checks.mpijob:lost_the_resumption": "nightrig.platforms.mpi.checks:resume_was_undone",
        "nightrig.checks.mpijob:lost_the_suspension": "nightrig.platforms.mpi.checks:suspend_was_undone",
        "nightrig.checks.mpijob_real:is_set_up": "nightrig.platforms.mpi.checks:is_set_up",
        "nightrig.checks.mpijob_real:may_stay": "nightrig.platforms.mpi.checks:may_stay",
    }
)
