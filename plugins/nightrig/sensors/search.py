"""Wait for a parallel search, and report what it found."""

import functools
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from nightrig.errors import CheckFailed, SetupError
from nightrig.kube import objects
from nightrig.kube.waits import pulls
from nightrig.kube.waits.spec import Outcome, Wait
from nightrig.operators import wording
from nightrig.platforms.search import checks as checks
from nightrig.reports.exhibits import Passed
from nightrig.runtime import functions
from nightrig.runtime.attempt import Attempt
from nightrig.runtime.run import Run
from nightrig.search import SearchFailed, driver, job
from nightrig.search.namespace import Namespace
from nightrig.sensors.workload import WorkloadSensor


class SearchSensor(WorkloadSensor):
    """Wait for the Job of a `SearchOperator`, then put the best candidates and the time per worker in the report.

    The output has the search's `uri` and, if it has a winner, `best_params` and `best_score`.

    :param resource: the `SearchOperator`'s output.
    :param verify: takes the finished `ParallelSearch`. It passes and fails like a `VerifyOperator`'s function.
    """

    def __init__(self, *, verify: Callable[..., Any] | None = None, timeout: float = 6 * 3600, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "until": job.has_ended, "timeout": timeout, "pods": _workers_of})
        self.verify = verify

    def describe(self, params: Mapping[str, Any]) -> str:
        verified = f" Then it verifies the result with {wording.function(self.verify)}." if self.verify else ""
        return f"{super().describe(params)}{verified}"

    def describe_output(self) -> str:
        return f"the output of {self.task_id}"

    def _describe_goal(self) -> str:
        return f"{self._describe_resource()} to end"

    def validate(self, run: Run) -> None:
        super().validate(run)
        if self.verify:
            functions.validate_verify(self.verify, self.args, skip=1)

    def _build_waits(self, attempt: Attempt) -> list[Wait]:
        self.pods = functools.partial(_workers_of, [each.name for each in self._targets(attempt)])
        return super()._build_waits(attempt)

    def _finish(self, attempt: Attempt, outcomes: Sequence[Outcome]) -> Any:
        run, ended = attempt.run, super()._finish(attempt, outcomes)
        uri = objects.get_in(ended, "metadata", "annotations", job.URI_ANNOTATION)
        if not uri:
            raise SetupError("resource is not the Job of one search. Give a SearchOperator's .output.")
        search = driver.load_from(Namespace(run.cluster, run.namespace, run.owner), uri)
        try:
            search.wait(progress=False, timeout=0)
        except (SearchFailed, TimeoutError) as error:
            summary, _, details = str(error).partition("\n")
            raise CheckFailed(summary, causes=[details] if details else []) from None
        fitted = search.result()
        checks.measure_best_score(fitted)
        attempt.step.exhibits = checks.exhibits(fitted, search.workers_)
        passed, attempt.is_about_a_result = Passed(""), True
        if self.verify:
            passed = functions.judge(self.verify, functions.call(self.verify, run, self.args, search), seen=[])
        attempt.step.summary = f"{checks.headline(fitted)} {passed.summary}".strip()
        attempt.step.exhibits += passed.exhibits
        return {"uri": uri, **checks.winner(fitted)}

    def _diagnose(self, attempt: Attempt, error: CheckFailed) -> None:
        """Keep a worker's traceback as the only cause. The diagnosis would repeat it for each failed pod."""
        known = list(error.causes)
        super()._diagnose(attempt, error)
        error.causes = known or error.causes


def _workers_of(jobs: Sequence[str] = ()) -> pulls.Pods:
    """Return the pods of these Jobs. Their names are unique, so events of any age are about them."""
    return pulls.Pods(names="|".join(rf"{re.escape(each)}-\d+-\w+" for each in jobs), created="1970-01-01T00:00:00Z")
