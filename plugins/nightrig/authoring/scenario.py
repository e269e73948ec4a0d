"""`@scenario`: build a DAG from the author's tasks, with preflight before them and cleanup and a verdict after."""

import datetime
import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import pendulum
from airflow.sdk import DAG, get_parsing_context

from nightrig import schedules
from nightrig.authoring import documentation, scenario_params
from nightrig.errors import SetupError, did_you_mean
from nightrig.operators.lifecycle import verdict
from nightrig.operators.lifecycle.cleanup import CleanupOperator
from nightrig.operators.lifecycle.evidence import EvidenceOperator
from nightrig.operators.lifecycle.namespace import NamespaceOperator
from nightrig.operators.lifecycle.preflight import PreflightOperator
from nightrig.profiles import choosing
from nightrig.profiles.model import DEFAULT_CONNECTION, DEFAULT_NAME, JANITOR, Profile
from nightrig.runtime import boundary, scenario_spec, selection
from nightrig.runtime.scenario_spec import ScenarioSpec

_START_DATE = pendulum.datetime(2026, 1, 1)


def scenario(
    *,
    checks: Mapping[str, str],
    schedule: Any = None,
    params: Mapping[str, Any] | None = None,
    needs: Sequence[str] = (),
    controllers: Mapping[str, str] | None = None,
    namespace_labels: Mapping[str, str] | None = None,
    cleanup_check: str = "",
    cluster: bool = True,
    creates: bool = True,
    dependant_kinds: Sequence[str] | None = None,
    **dag_arguments: Any,
) -> Callable[[Callable[[], Any]], Callable[[], DAG]]:
    """Turn a function that creates tasks into one that builds a scenario's DAG, named after the function.

    It also builds `<scenario>__<cluster>` for each profile that lists the scenario.

    :param checks: the title of each check, by its id. Tasks name the one that they serve with `check=`.
    :param schedule: as for any DAG. `NIGHTRIG_SCHEDULE` and `NIGHTRIG_TIMEZONE` override it.
    :param params: the scenario's own, beside `checks`, `kubernetes_conn_id`, `namespace`, `timeout` and `keep`.
    :param needs: kinds that the cluster must serve, such as `MPIJob.kubeflow.org`; `A|B` if either will do.
    :param controllers: by name, the labels of the Deployments whose versions and logs belong in the report.
    :param namespace_labels: for the namespace, if the run makes its own.
    :param cleanup_check: the id of a check that the closing cleanup serves.
    :param cluster: False for a scenario that needs none. It gets only the verdict and the report.
    :param creates: False for a scenario that creates nothing in its cluster. It gets no namespace and no cleanup.
    :param dependant_kinds: the custom kinds, beside `needs`, that the run's objects may own. With it, even empty, steps
        that look for dependants list no other custom kind. The closing cleanup always lists them all.
    :param dag_arguments: anything else that Airflow's `DAG` takes.
    """
    spec = ScenarioSpec(
        checks=dict(checks),
        needs=tuple(needs),
        controllers=dict(controllers or {}),
        namespace_labels=dict(namespace_labels or {}),
        cluster=cluster,
        creates=creates,
        has_checks_param=selection.PARAM not in (params or {}),
        dependant_kinds=None if dependant_kinds is None else tuple(dependant_kinds),
    )

    def decorate(body: Callable[[], Any]) -> Callable[[], DAG]:
        @functools.wraps(body)
        def build() -> DAG:
            arguments = {**_defaults(body), **dag_arguments, "schedule": schedule, "params": dict(params or {})}
            default, wanted = choosing.for_scenario(arguments["dag_id"]) if cluster else (Profile(), [Profile()])
            running = get_parsing_context().dag_id  # A task need not build the other clusters' DAGs.
            for profile in wanted:
                if profile != default and running in (None, profile.dag_id(arguments["dag_id"])):
                    _build_dag(body, replace(spec, profile=profile), cleanup_check, arguments)
            if default not in wanted:  # The caller still gets this DAG, but Airflow does not.
                arguments["auto_register"] = False
            return _build_dag(body, replace(spec, profile=default), cleanup_check, arguments)

        return build

    return decorate


def _build_dag(body: Callable[[], Any], spec: ScenarioSpec, cleanup_check: str, given: Mapping[str, Any]) -> DAG:
    name, profile, arguments = given["dag_id"], spec.profile, dict(given)
    if spec.has_checks_param:
        arguments["params"] = given["params"] | {selection.PARAM: scenario_params.checks(spec.checks)}
    arguments["default_args"] = _with_selection(given.get("default_args") or {})
    if spec.cluster:
        own = arguments["params"]
        arguments["params"] = own | scenario_params.common(creates=spec.creates) | own  # Its own come first, and win.
        try:
            arguments["params"] = scenario_params.with_profile_defaults(profile, name, arguments["params"])
        except SetupError as error:
            spec = replace(spec, profile=profile.model_copy(update={"problem": str(error)}))
    if profile.name != DEFAULT_NAME:
        arguments |= {"dag_id": profile.dag_id(name), "tags": [*(given["tags"] or []), profile.name]}
        arguments.pop("dag_display_name", None)
    if profile.settings.connection != DEFAULT_CONNECTION:  # Even where new DAGs start at once, as beside the sandbox.
        arguments.setdefault("is_paused_upon_creation", True)
    timing = schedules.for_dag(
        arguments["dag_id"], given["schedule"], None if name == JANITOR else profile.settings.schedule
    )
    arguments |= {"schedule": timing.when, "start_date": _localize_start_date(given["start_date"], timing.zone.key)}
    spec = replace(spec, defined_in=inspect.getfile(body))
    with DAG(**arguments) as dag:
        dag.fileloc = spec.defined_in
        body()
        _add_lifecycle_tasks(dag, spec, cleanup_check)
    _validate_checks(dag, spec)
    documentation.add_to(dag, spec.checks)
    if given.get("auto_register", True):
        scenario_spec.register(dag)
    return dag


def _defaults(body: Callable[[], Any]) -> dict[str, Any]:
    docstring = inspect.getdoc(body) or ""
    return {
        "dag_id": body.__name__,
        "description": docstring.partition("\n")[0] or None,
        "doc_md": docstring or None,
        "start_date": _START_DATE,
        "catchup": False,
        "max_active_runs": 1,
        "tags": ["nightrig"],
    }


def _with_selection(default_args: Mapping[str, Any]) -> dict[str, Any]:
    """Add the hook that skips a task which is not selected. In `default_args` it reaches any operator."""

    def pre_execute(context: Any) -> None:
        selection.skip_unless_selected(context)
        if authors := default_args.get("pre_execute"):
            authors(context)

    return {**default_args, "pre_execute": pre_execute}


def _localize_start_date(start: datetime.datetime | None, zone: str) -> datetime.datetime | None:
    """Move a naive or UTC start date into `zone`, since Airflow reads the schedule in the start date's zone."""
    if start is None or start.tzname() not in (None, "UTC"):
        return start
    return pendulum.datetime(*start.timetuple()[:6], tz=zone)


def _add_lifecycle_tasks(dag: DAG, spec: ScenarioSpec, cleanup_check: str) -> None:
    body = list(dag.tasks)
    if taken := {scenario_spec.PREFLIGHT, scenario_spec.NAMESPACE, *scenario_spec.CLOSING} & dag.task_dict.keys():
        raise SetupError(f"Every scenario has a task {min(taken)!r} of its own. Give yours another task_id.")
    last = verdict.VerdictOperator(task_id=scenario_spec.VERDICT, scenario=spec, retries=2, retry_delay=3)
    first_closing: Any = last.as_teardown(on_failure_fail_dagrun=True)
    roots = [task for task in body if not task.upstream_task_ids]
    if spec.cluster and not spec.creates:
        PreflightOperator(task_id=scenario_spec.PREFLIGHT) >> roots
    elif spec.cluster:
        preflight = PreflightOperator(task_id=scenario_spec.PREFLIGHT)
        preflight >> NamespaceOperator(task_id=scenario_spec.NAMESPACE) >> roots
        first_closing = EvidenceOperator(task_id=scenario_spec.EVIDENCE).as_teardown()
        first_closing >> CleanupOperator(task_id=scenario_spec.CLEANUP, check=cleanup_check).as_teardown() >> last
    # From every task, not only the leaves: one failed branch would start the cleanup while others still ran.
    first_closing.set_upstream(body)
    for task in dag.tasks:
        task.on_failure_callback = [verdict.report_failure, *_as_list(task.on_failure_callback)]
    last.on_execute_callback = [documentation.log_description, *_as_list(last.on_execute_callback)]
    for task in body:
        if not boundary.is_ours(task):
            ours = [boundary.mask_in_foreign_task, documentation.log_description]
            task.on_execute_callback = [*ours, *_as_list(task.on_execute_callback)]


def _as_list(callbacks: Any) -> list[Any]:
    return [callbacks] if callable(callbacks) else list(callbacks or [])


def _validate_checks(dag: DAG, spec: ScenarioSpec) -> None:
    tasks = scenario_spec.tasks_of(dag)
    for task in tasks:
        if task.check and task.check not in spec.checks:
            hint = did_you_mean(task.check, spec.checks)
            raise SetupError(f"Task {task.task_id} serves {task.check!r}, which is not in checks=.{hint} Add it there.")
    if not spec.checks:
        raise SetupError(f"{dag.dag_id} has no checks, so a green run would prove nothing. Add one to checks=.")
    if unserved := spec.checks.keys() - {task.check for task in tasks}:
        check = min(unserved)
        raise SetupError(f"No task serves the check {check!r}, so it could never pass. Give a task check={check!r}.")
