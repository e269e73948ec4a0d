"""The janitor's Airflow DAG. docs/janitor.md says what it removes and what it spares."""

from airflow.sdk import Param

from nightrig import scenario
from nightrig.operators.janitor import JanitorOperator
from nightrig.runtime.janitor import CHECKS


@scenario(
    description="Expired objects that killed runs left behind, or failed runs kept, are removed.",
    creates=False,
    schedule="30 */3 * * *",  # With objects that expire after 20 hours, one night's are gone before the next.
    checks=CHECKS,
    params={
        "dry_run": Param(
            False, type="boolean", title="Dry run", description="Only list what would be removed, and what is spared."
        )
    },
)
def janitor() -> None:
    """Find the objects of expired runs by their labels, and delete them."""
    JanitorOperator(task_id="tidy", check="J1")


janitor()
