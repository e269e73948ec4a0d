"""Submit an object as a dry run, and judge whether the server's answer is the refusal that a check expects."""

import re
import time
from typing import Any

from nightrig.errors import CheckFailed, Inconclusive, NightrigError, SetupError
from nightrig.kube import objects
from nightrig.kube.api.cluster import Cluster
from nightrig.kube.api.errors import ApiError
from nightrig.kube.objects import Object
from nightrig.kube.patterns import Pattern

_QUERY = {"dryRun": "All", "fieldManager": "nightrig", "fieldValidation": "Strict"}
_PAUSE_SECONDS = 0.5

_DENIED = re.compile(r'admission webhook ".*?" denied the request|AdmissionPolicy .*? denied request')
_POLICY = re.compile(rf"{_DENIED.pattern}|violates PodSecurity|exceeded quota|failed quota|usage per \w+ is")
_NO_WEBHOOK = re.compile(r"failed calling webhook|conversion webhook")
# With failurePolicy Fail, a policy that cannot be evaluated denies, and quotes its own expression.
_BROKEN_POLICY = re.compile(
    r"denied request: (expression .* resulted in error|compilation (error|failed)|failed to configure)", re.DOTALL
)
_OUR_RIGHTS = re.compile(r'User ".*" cannot \w+ resource|attempting to grant RBAC permissions')
_NOT_ABOUT_THE_OBJECT = re.compile(r"because it is being terminated|status unknown for quota|not yet ready to handle")
_UNREADABLE = re.compile(r"cannot be handled as|strict decoding error|unknown field|duplicate field|cannot unmarshal")
_OWN_NAME = re.compile(rb'[\w.-]+ ("[^"]*") is (forbidden|invalid)')


def require_refusal(cluster: Cluster, body: Object, message: Pattern | None, deadline: float) -> str:
    """Return the server's refusal. It asks again until the deadline, since a new policy is not enforced at once."""
    path = cluster.kinds.of(body).path(objects.namespace(body))
    while True:
        warnings: list[str] = []
        try:
            cluster.client.request("POST", path, query=_QUERY, body=body, retry_seconds=1, warnings=warnings)
            problem: NightrigError | None = _accepted(body, message, warnings)
        except ApiError as error:
            problem = why_not_the_refusal(body, error, message)
            if problem is None:
                return str(error)
        if problem and time.time() >= deadline:
            raise problem
        time.sleep(_PAUSE_SECONDS)


def why_not_the_refusal(body: Object, error: ApiError, message: Pattern | None) -> NightrigError | None:
    """Return the error to report, or None if this is the expected refusal."""
    title, text = objects.title(body), error.full_message
    details: dict[str, Any] = {"expected": _expected(message), "last_seen": str(error)}
    if _BROKEN_POLICY.search(text):
        return CheckFailed(f"A policy could not be evaluated for {title}, which is not a refusal.", **details)
    if not _DENIED.search(text) and (other := _unrelated_error(title, error, details)):
        return other
    matched = _matched_text(text, message) if message else None
    if not _DENIED.search(text) and _UNREADABLE.search(text) and not _UNREADABLE.search(matched or ""):
        return SetupError(f"The server cannot read {title}, so no policy saw it: {error}. Correct the manifest.")
    if message and matched is None:
        return CheckFailed(f"{title} was refused for another reason.", **details)
    if not message and (error.status >= 500 or not _POLICY.search(text)):
        return CheckFailed(f"{title} was refused, but not by a policy. If that is meant, give message=.", **details)
    return None


def _unrelated_error(title: str, error: ApiError, details: dict[str, Any]) -> NightrigError | None:
    text = error.full_message
    if _NO_WEBHOOK.search(text):
        return CheckFailed(f"An admission webhook does not answer, so it has not judged {title}: {error}", **details)
    if error.status == 409:
        return CheckFailed(f"{title} was not refused by any policy. It only exists already.", **details)
    if error.status == 404:
        return SetupError(f"{title} could not be submitted: {error}. Create its namespace or its CRD first.")
    if error.status == 403 and (_OUR_RIGHTS.search(text) or "is forbidden" not in text):
        return SetupError(f"Forbidden: {error}. That is no policy's refusal. Grant it to the connection's user.")
    if error.status == 401:
        return error.explained()
    if error.status not in (400, 403, 422) or _NOT_ABOUT_THE_OBJECT.search(text):
        return Inconclusive(f"Cannot tell whether {title} would be refused: {error}")
    return None


def _matched_text(text: str, message: Pattern) -> str | None:
    """Return what the pattern matches. The object's own name does not count, since any refusal starts with it."""
    encoded = text.encode(errors="replace")
    found, name = message.search(encoded), _OWN_NAME.match(encoded)
    if found and name and name.start(1) <= found.start < found.end <= name.end(1):
        found = message.search(encoded, name.end(1))
    return encoded[found.start : found.end].decode(errors="replace") if found else None


def _accepted(body: Object, message: Pattern | None, warnings: list[str]) -> CheckFailed:
    warned = f", with the warning: {objects.shortened(' '.join(warnings), 1500)}" if warnings else ""
    return CheckFailed(
        f"The server accepted {objects.title(body)}{', and only warned' if warnings else ''}.",
        expected=_expected(message),
        last_seen=f"the dry run succeeded{warned}",
    )


def _expected(message: Pattern | None) -> str:
    return f"a refusal that matches {message}" if message else "a refusal by a policy"
