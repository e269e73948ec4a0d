"""A scenario's params: its own, those that every cluster scenario has, and a profile's defaults for them."""

import copy
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

from airflow.sdk import Param

from nightrig.errors import SetupError, did_you_mean
from nightrig.kube import objects
from nightrig.operators import wording
from nightrig.profiles.model import DEFAULT_CONNECTION, Profile
from nightrig.runtime import param_formats

_TYPES = MappingProxyType(
    {
        "string": "text in double quotes",
        "integer": "a whole number",
        "number": "a number",
        "boolean": "true or false",
        "array": "a list",
        "object": "a JSON object",
        "null": "null",
    }
)
_BOUNDS = MappingProxyType(
    {
        "minimum": "at least",
        "maximum": "at most",
        "exclusiveMinimum": "more than",
        "exclusiveMaximum": "less than",
        "minLength": "at least",
        "maxLength": "at most",
    }
)


def common(*, creates: bool) -> dict[str, Param]:
    """Return the params that every cluster scenario has."""
    when_empty = "Leave it empty for a new one." if creates else "Leave it empty for all."
    params = {
        "kubernetes_conn_id": Param(
            DEFAULT_CONNECTION,
            type="string",
            minLength=1,
            title="Connection",
            description="The Airflow connection, of type Kubernetes, to the cluster under test.",
            section="Cluster",
        ),
        "namespace": Param(
            None,
            type=["null", "string"],
            format=param_formats.NAMESPACE,
            title="Namespace",
            description=f"An existing namespace, in lower case, which is never deleted. {when_empty}",
            section="Cluster",
        ),
        "timeout": Param(
            None,
            type=["null", "number"],
            format=param_formats.SECONDS,
            title="Timeout",
            description="Seconds for any one wait. Leave it empty for each check's own.",
            section="Cluster",
        ),
    }
    if creates:
        params["keep"] = Param(
            "never",
            type="string",
            enum=["never", "on_failure"],
            title="Keep objects",
            description="Whether a failed run leaves its objects in the cluster until they expire, for you to inspect.",
            section="Cluster",
        )
    return params


def checks(titles: Mapping[str, str]) -> Param:
    """Return the param that selects checks. The trigger form shows it as a list to choose from."""
    return Param(
        None,
        type=["null", "array", "string"],
        items={"type": "string"},
        examples=list(titles),
        values_display={check: f"{check} {title}" for check, title in titles.items()},
        title="Checks",
        description="Run only these checks and what they depend on. Leave it empty for all.",
    )


def with_profile_defaults(profile: Profile, scenario: str, params: Mapping[str, Any]) -> dict[str, Any]:
    """Return `params` with the profile's values as their defaults."""
    site = profile.settings
    shared = {"namespace": site.namespace, "timeout": site.timeout, "keep": site.keep}
    shared["kubernetes_conn_id"] = None if site.connection == DEFAULT_CONNECTION else site.connection
    given = {name: value for name, value in shared.items() if value and name in params} | site.params.get(scenario, {})
    chosen = dict(params)
    for name, value in given.items():
        place = f"{profile.place}: {profile.name}.params.{scenario}.{name}"
        if name not in params:
            raise SetupError(
                f"{place}: there is no such param.{did_you_mean(name, params)} The params are: {', '.join(params)}."
            )
        chosen[name] = copy.copy(params[name]) if isinstance(params[name], Param) else Param()
        if problem := validation_error(chosen[name], value):
            raise SetupError(f"{place}: {problem}")
        chosen[name].value = value
    return chosen


def validation_error(param: Param, value: Any) -> str:
    """Return why the param refuses the value, or "" if it accepts it."""
    from jsonschema import Draft202012Validator, FormatChecker
    from jsonschema.exceptions import best_match

    error = best_match(Draft202012Validator(param.schema, format_checker=FormatChecker()).iter_errors(value))
    if not error:
        return param_formats.problem(param.schema, value)
    return f"{_in_plain_words(error)} {param.description or ''}".rstrip()


def _in_plain_words(error: Any) -> str:
    """Return what is wrong and the cure, where jsonschema's message would quote the schema."""
    given, rule = objects.brief(error.instance, 100), error.validator_value
    match error.validator:
        case "type":
            types = [rule] if isinstance(rule, str) else rule
            return f"{given} is of the wrong type; give {wording.listed((_TYPES[each] for each in types), 'or')}."
        case "enum":
            return f"{given} is not a choice; give {wording.listed(map(objects.brief, rule), 'or')}."
        case "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum":
            return f"{given} is out of range; give {_BOUNDS[error.validator]} {rule}."
        case "minLength" | "maxLength":
            return f"{given} has the wrong length; give {_BOUNDS[error.validator]} {rule} character{'s' * (rule != 1)}."
        case "pattern":
            return f"{given} does not have the form that the param needs; correct it."
    return f"{error.message}; correct it."
