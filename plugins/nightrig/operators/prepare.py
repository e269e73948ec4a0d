"""Turn the params into work for other tasks."""

from collections.abc import Callable
from typing import Any

from nightrig.errors import SetupError
from nightrig.kube import manifests
from nightrig.kube.manifests import Manifest
from nightrig.operators.base import StepOperator
from nightrig.runtime import functions
from nightrig.runtime.attempt import Attempt
from nightrig.runtime.run import Run


class PrepareOperator(StepOperator):
    """Call a function whose result other tasks take, or are mapped over.

    Preflight calls it as well, so a `SetupError` from it refuses the run before anything is created. Where the result
    is a list of dicts, preflight vets what each has under `manifest`.

    :param prepare: the function. It must have no side effects. The values of any Secret in its result are dropped.
    """

    def __init__(self, *, prepare: Callable[..., Any], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.prepare = prepare

    def vet(self, run: Run) -> None:
        functions.validate(self.prepare, self.args)

    def manifests(self, run: Run, *, online: bool) -> list[Manifest]:
        if not functions.can_be_called_early(self.prepare, run, self.args, online=online):
            return []
        result = functions.call(self.prepare, run, {})
        sources = (
            [each.get("manifest") for each in result if isinstance(each, dict)] if isinstance(result, list) else []
        )
        return [each for source in filter(None, sources) for each in manifests.load(source, run.manifest_folders)]

    def perform(self, attempt: Attempt) -> Any:
        result = functions.call(self.prepare, attempt.run, self.args)
        if result is None:
            raise SetupError(f"{functions.name_of(self.prepare)} returned nothing. Return what other tasks need.")
        attempt.step.summary = f"Prepared {len(result)} items." if isinstance(result, list) else "Prepared."
        return functions.to_xcom(result, self.prepare)
