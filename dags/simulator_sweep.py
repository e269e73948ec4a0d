"""The GPU-scheduling simulator's Airflow DAG. docs/simulator-sweeps.md describes it."""

import pendulum
from airflow.sdk import Param

from nightrig import scenario
from nightrig.operators.sweep import MergeSweepOperator, PlanSweepOperator, SimulateOperator
from nightrig.settings import Settings


@scenario(
    description="GPU-scheduling policies are simulated on traces and ranked; each night adds one seed.",
    cluster=False,
    schedule="@daily",
    start_date=pendulum.datetime(2026, 1, 1),  # Seed 42. Moving it would renumber every night's seed.
    checks={
        "G1": "The sweep file, its traces and its policies can be read",
        "G2": "Every run is simulated and stored",
        "G3": "The runs are merged into the sweep's tables and report",
    },
    params={
        "sweep": Param(
            Settings().sweep,
            type="string",
            examples=["synthetic", "paper", "own-policy", "what-if", "what-if-openb"],
            title="Sweep",
            description="A bundled sweep (synthetic, paper, own-policy, or the replays what-if and what-if-openb), or "
            "a sweep file in NIGHTRIG_FOLDERS. "
            "Airflow's backfill form drops these params unless you tick 'Override parameters on existing runs'.",
        ),
        "policies": Param(
            None,
            type=["null", "string", "array"],
            title="Policies",
            description="Built-in policies or those that the sweep file lists, with commas between them, as in "
            "'FGD, LeastWaste'. Leave it empty for the file's.",
        ),
        "seeds": Param(
            None,
            type=["null", "string", "array", "integer"],
            title="Seeds",
            description="Seeds and ranges from low to high, as in '42-51, 60'. Leave it empty for the file's. "
            "A scheduled or backfilled run takes its one seed from its date instead.",
        ),
    },
)
def simulator_sweep() -> None:
    """Split a sweep into batches, simulate them side by side, and merge the results.

    A scheduled or backfilled run has one seed: 42 plus the days since 1 January 2026. An earlier date is refused.
    In a sweep of replays, a seed reshuffles the jobs, to show how far the answer depends on their order.

    Airflow's backfill form drops the params unless you tick **Override parameters on existing runs**, even for new
    runs.
    """
    batches = PlanSweepOperator(task_id="plan", check="G1")
    simulate = SimulateOperator.partial(task_id="simulate", check="G2", retries=2).expand(batch=batches.output)
    simulate >> MergeSweepOperator(task_id="merge", check="G3")


simulator_sweep()
