"""Keep credentials out of evidence."""

import re
from collections.abc import Sequence
from typing import Any

from nightrig.kube import objects

CREDENTIAL_NAME = re.compile(r"passw|secret|token|credential|api_?key|access_?key|private_?key", re.IGNORECASE)


def hide(value: Any, secrets: Sequence[str]) -> Any:
    """`value` with the secrets taken out of its free text. Names are spared, or a user called `worker` hides pods."""
    if isinstance(value, str):
        for secret in secrets:
            value = value.replace(secret, objects.REDACTED)
    elif isinstance(value, list):
        return [hide(each, secrets) for each in value]
    elif isinstance(value, dict):
        spared = ("name", "pod", "container", "subject", "kind", "apiVersion", "namespace")
        return {key: each if key in spared else hide(each, secrets) for key, each in value.items()}
    return value


def without_passwords(value: Any) -> Any:
    """Without those that were written straight into a container's environment."""
    if isinstance(value, list):
        return [without_passwords(each) for each in value]
    if not isinstance(value, dict):
        return value
    if value.keys() == {"name", "value"} and CREDENTIAL_NAME.search(str(value["name"])):
        return {**value, "value": objects.REDACTED}
    return {key: without_passwords(each) for key, each in value.items()}
