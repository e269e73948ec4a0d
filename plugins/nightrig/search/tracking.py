"""Follow a fit that has been started, through its files and its Job."""

import contextlib
import functools
from collections.abc import Iterator
from typing import Any

from nightrig.errors import SetupError
from nightrig.search import job, packing
from nightrig.search.job import SearchFailed
from nightrig.search.namespace import JOB, translate_api_errors
from nightrig.search.options import Options
from nightrig.search.partial import PartialResults
from nightrig.search.pod.folder import CANCELLED, INPUTS, OUTPUTS, RESULTS, SUMMARY, Folder, job_folder
from nightrig.search.storage import Fit, Location

WAS_CANCELLED = "was cancelled. Call resume to continue it, or fit to start it anew"


class Tracker:
    """`options` and `fit` change when the fit is resumed, in this process or in another."""

    def __init__(self, search: Any, location: Location, options: Options, fit: Fit) -> None:
        self.location, self.options, self.fit = location, options, fit
        self.partial = PartialResults(search, functools.partial(packing.loads, uri=location.uri))

    def has_outputs(self) -> bool:
        with self._folder() as folder:
            return "summary" in vars(self) or folder.names() >= OUTPUTS

    def done(self) -> bool:
        if self.has_outputs():
            return True
        with self._folder() as folder:
            found = self.location.namespace.get(JOB, self.fit.job_name)
            if found and not job.has_ended(found):
                return False
            if self._refresh():
                return self.done()
            self._require_inputs(files := folder.names())  # The outputs may have come since.
            own = job_folder(folder, self.fit.resumes)
            if not (files >= OUTPUTS or CANCELLED in own.names()):
                raise job.failure(self.location.namespace, self.fit, found, own)
            return files >= OUTPUTS

    def cancelled(self) -> bool:
        with self._folder() as folder:
            self._refresh()
            return CANCELLED in job_folder(folder, self.fit.resumes).names() and not self.has_outputs()

    def progress(self) -> tuple[int, int]:
        with self._folder() as folder:
            return len((folder / RESULTS).numbers()), self.fit.candidates

    def download_results(self, seconds: float) -> int:
        """Bring `partial` up to date, as far as `seconds` allow. Return how many candidates are finished."""
        with self._folder() as folder:
            if not (finished := self.partial.download(folder / RESULTS, seconds)):
                self._require_inputs(folder.names())
            return finished

    @functools.cached_property
    def summary(self) -> Any:
        return self.load(SUMMARY)

    def load(self, name: str) -> Any:
        with self._folder() as folder:
            return packing.loads(folder.read(name), self.location.uri)

    def require_resumable(self) -> None:
        """Raise unless the fit was cancelled or has failed."""
        name, namespace = self.options.task_name, self.location.namespace
        with self._folder() as folder:
            self._refresh()
            found = namespace.get(JOB, self.fit.job_name)  # Before the files, since it may end in between.
            self._require_inputs(files := folder.names())
            if files >= OUTPUTS:
                raise SetupError(f"{name} is finished, so there is nothing to resume. Call fit to start it anew.")
            if (
                found
                and not job.has_ended(found)
                and not self.cancelled()
                and not job.pull_failure(namespace, self.fit)
            ):
                raise SetupError(f"{name} is still running. Call wait or, to change its options, cancel it first.")

    def cancel(self) -> None:
        try:
            with self._folder() as folder:
                self._refresh()
                if INPUTS in folder.names():
                    job_folder(folder, self.fit.resumes).write(CANCELLED, b"")
        finally:  # Broken storage is no reason to let the workers go on.
            with translate_api_errors():
                job.remove(self.location.namespace, self.fit.job_name)

    def _refresh(self) -> bool:
        """Take over the Job of a later `resume`, and return whether there was one."""
        record = self.location.read_record()
        if not (record and record.fit and record.fit.name == self.fit.name and record.fit.resumes > self.fit.resumes):
            return False
        self.options, self.fit = record.options, record.fit
        return True

    def _require_inputs(self, files: set[str]) -> None:
        if INPUTS not in files:
            raise SearchFailed(f"This fit is no longer at {self.location.uri}: it was deleted, or replaced by another.")

    @contextlib.contextmanager
    def _folder(self) -> Iterator[Folder]:
        with translate_api_errors(), self.location.translate_errors("use"):
            yield self.location.folder / self.fit.name
