"""Errors of the API: which to retry, and what each means for a check."""

import contextlib
import json
import random
import re
from collections.abc import Callable, Iterator
from typing import cast

import tenacity

from nightrig.errors import CheckFailed, Inconclusive, NightrigError, SetupError
from nightrig.kube import objects

RESTART_SECONDS = 10  # A server that has just started may forbid everything until it has read its roles.

_ADMISSION = re.compile(
    r"admission webhook|calling webhook|AdmissionPolicy|exceeded quota|failed quota|violates PodSecurity"
)
# Two writes raced for a namespace's quota, or a new quota has not been counted yet.
_QUOTA_IS_BUSY = re.compile(r"cannot be fulfilled on resourcequotas|status unknown for quota")


class HistoryLost(Exception):
    """The server no longer has an object's earlier states."""


class ApiError(NightrigError):
    """A request that failed. `status` is the HTTP status, or 0 if no reply came."""

    def __init__(self, status: int, message: str, *, retry_after: float = 0, full_message: str = "") -> None:
        super().__init__(message)
        self.status = status
        self.retry_after = retry_after
        self.full_message = full_message or message  # To match, never to show: it may quote a Secret.

    @classmethod
    def from_reply(cls, status: int, body: bytes, retry_after: str | None, *, of_secret: bool = False) -> "ApiError":
        try:
            reply = json.loads(body)
            message = str(reply["message"])
        except (ValueError, KeyError, TypeError):
            reply, message = {}, body.decode(errors="replace").strip()
        full_message = message
        if of_secret and status in (400, 422, 500):  # These replies quote the values that they object to.
            fields = [each.get("field", "") for each in objects.get_in(reply, "details", "causes") or []]
            message = f"the Secret was refused at {', '.join(fields) or 'some field'} (the reply may quote its data)"
        seconds = float(retry_after) if retry_after and retry_after.isdigit() else 0
        has_no_credentials = status == 403 and "system:anonymous" in message  # As when an exec command has failed.
        text = f"{objects.shortened(message, 1500)} (HTTP {status})"
        return cls(401 if has_no_credentials else status, text, retry_after=seconds, full_message=full_message)

    @property
    def transient(self) -> bool:
        """Whether the same request may work later. A 401 may, with fresh credentials."""
        return self.status in (0, 401, 408, 429) or self.status >= 500 or bool(_QUOTA_IS_BUSY.search(str(self)))

    @property
    def suggests_a_restart(self) -> bool:
        return self.status in (0, 502, 503)

    @property
    def from_admission(self) -> bool:
        return bool(_ADMISSION.search(str(self)))

    @property
    def from_conversion(self) -> bool:
        """Whether a CRD's conversion webhook is broken, which makes its kind unreadable for as long as that lasts."""
        return "conversion webhook" in str(self)

    def pause(self, failures: int) -> float:
        """Return the seconds to wait after this many failures in a row."""
        return max(self.retry_after, min(0.1 * 2.0 ** min(failures, 10), 4) * random.uniform(0.5, 1))

    def explained(self) -> NightrigError:
        """Return the error to report: a failed check, a setup error, or an inconclusive result."""
        if self.from_admission:
            unreachable = "calling webhook" in str(self)
            cause = "An admission webhook does not answer" if unreachable else "Admission refused the request"
            return CheckFailed(f"{cause}: {self}")
        if self.status == 401:
            return SetupError(
                f"The cluster does not accept the credentials: {self}. "
                "Renew them, or check that the kubeconfig's exec command works."
            )
        if self.status == 403:
            return SetupError(f"Forbidden: {self}. Grant that permission to the connection's user.")
        if self.status == 404:
            return CheckFailed(f"An object is missing: {self}")
        if self.status == 415:
            return SetupError("A custom resource takes no strategic patch. Use patch_type='merge' or 'json'.")
        if self.transient:
            return Inconclusive(f"The API server did not answer: {self}")
        return SetupError(f"The API server refused the request: {self}. Correct the manifest, patch or selector.")


@contextlib.contextmanager
def ignore_status(*statuses: int) -> Iterator[None]:
    """Like `contextlib.suppress`, for an `ApiError` with one of these HTTP statuses."""
    try:
        yield
    except ApiError as error:
        if error.status not in statuses:
            raise


def retrying(should_retry: Callable[[ApiError], bool], *, backoff: bool = True) -> tenacity.Retrying:
    """Return a loop that repeats for as long as `should_retry` accepts the error, and honours Retry-After.

    Without `backoff`, the pauses do not grow.
    """

    def pause(state: tenacity.RetryCallState) -> float:
        error = cast(ApiError, state.outcome and state.outcome.exception())
        return error.pause(state.attempt_number - 1 if backoff else 2)

    retry = tenacity.retry_if_exception(lambda error: isinstance(error, ApiError) and should_retry(error))
    return tenacity.Retrying(retry=retry, wait=pause)
