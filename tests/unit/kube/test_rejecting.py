import json

import pytest

from nightrig.kube.api.errors import ApiError
from nightrig.kube.patterns import Pattern
from nightrig.kube.writes.rejecting import why_not_the_refusal

POD = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "root"}}
FORBIDDEN = 'pods "root" is forbidden: '
POLICY = FORBIDDEN + "ValidatingAdmissionPolicy 'p' with binding 'b' denied request: "


def problem(status, text, message, **options):
    error = ApiError.from_reply(status, json.dumps({"message": text}).encode(), None, **options)
    return why_not_the_refusal(POD, error, message and Pattern(message))


@pytest.mark.parametrize(
    ("status", "text", "message"),
    [
        (400, 'admission webhook "w" denied the request: no root', "no root"),
        (400, 'admission webhook "w" denied the request: ' + "x" * 3000 + " late", "late"),
        (422, POLICY + "no root", None),
        (403, FORBIDDEN + 'violates PodSecurity "restricted:latest": runs as root', "root"),
        (422, 'Pod "root" is invalid: spec.containers: Required value', "Required value"),
        (400, 'Pod cannot be handled as a Pod: strict decoding error: unknown field "spec.x"', "unknown field"),
    ],
)
def test_a_refusal(status, text, message):
    assert problem(status, text, message) is None


@pytest.mark.parametrize("message", [".", "root", None])
@pytest.mark.parametrize(
    ("status", "text"),
    [
        (500, 'Internal error occurred: failed calling webhook "root": context deadline exceeded'),
        (403, 'pods is forbidden: User "root" cannot create resource "pods" in API group ""'),
        (403, 'roles "root" is forbidden: user "u" is attempting to grant RBAC permissions not currently held'),
        (403, FORBIDDEN + "unable to create new content in namespace root because it is being terminated"),
        (403, "<html>root: blocked by the proxy</html>"),
        (401, "Unauthorized root"),
        (404, 'namespaces "root" not found'),
        (409, 'pods "root" already exists'),
        (429, "root: too many requests"),
        (0, "cannot reach root"),
        (422, POLICY + "expression 'object.root' resulted in error: no such key: root"),
        (400, 'Pod cannot be handled as a Pod: strict decoding error: unknown field "spec.root"'),
    ],
)
def test_what_is_never_the_refusal(status, text, message):
    assert problem(status, text, message) is not None


@pytest.mark.parametrize("message", ["root", None])
def test_an_invalid_object_is_not_a_policys_refusal_whatever_its_name(message):
    assert "Required value" in problem(422, 'Pod "root" is invalid: spec.containers: Required value', message).last_seen


def test_a_refusal_of_a_secret_is_matched_but_not_shown():
    assert problem(422, POLICY + "hunter22 is weak", "is weak", of_secret=True) is None
    assert "hunter22" not in problem(422, POLICY + "hunter22 is weak", "other", of_secret=True).last_seen
