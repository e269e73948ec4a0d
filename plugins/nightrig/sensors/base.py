"""The base of our sensors: the deadline, the resourceVersion to start from, and whether to defer."""

import contextlib
import functools
import time
from collections.abc import Mapping, Sequence
from typing import Any

from nightrig.errors import SetupError
from nightrig.kube import objects, waits
from nightrig.kube.api.cluster import Cluster
from nightrig.kube.api.errors import ApiError
from nightrig.kube.api.kinds import Kind, Target
from nightrig.kube.objects import Object
from nightrig.kube.waits import conditions
from nightrig.kube.waits.spec import Outcome, Wait
from nightrig.operators import resources, wording
from nightrig.operators.resources import ResourceOperator
from nightrig.runtime.attempt import Attempt
from nightrig.runtime.run import FieldUse, Mode, Plan, Run
from nightrig.settings import Settings
from nightrig.triggers.wait import WaitTrigger

SECONDS_BEFORE_DEFERRING = 1.5  # Deferring and resuming cost more than this.


class Sensor(ResourceOperator):
    """Subclasses implement `_targets`, `_wait_options` and `_output`.

    :param until: a condition, or a list of them to be met in this order.
    :param fail_on: a condition, or a list of them, that ends the wait at once.
    :param also_watch: other objects, given like `resource`, that end the wait too if they meet `fail_on` or vanish.
    :param stable_for: seconds for which the last condition must hold.
    :param since: the output of an earlier write to the same kind. States from then on count, even if they are over.
    :param timeout: seconds, unless the run's `timeout` param is set.
    :param namespace: where to look, if not in the run's namespace.
    :param allow_stale_status: count a status whose `observedGeneration` lags, for a controller that does not keep it.
    :param deferrable: whether to wait in the triggerer. By default, as `NIGHTRIG_WAITS` says.
    """

    template_fields: Sequence[str] = (*ResourceOperator.template_fields, "since", "also_watch")
    ui_color = "#f6efdc"
    _verbs = ("list", "watch")

    def __init__(
        self,
        *,
        until: Any,
        fail_on: Any = (),
        also_watch: Any = (),
        stable_for: float = 0,
        since: Any = (),
        timeout: float = 300,
        namespace: str = "",
        deferrable: bool | None = None,
        allow_stale_status: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.until = resources.as_list(until)
        self.fail_on = resources.as_list(fail_on or ())
        self.also_watch = () if also_watch is None else also_watch
        self.stable_for = stable_for
        self.since = since
        self.timeout = timeout
        self.deferrable = deferrable
        self.allow_stale_status = allow_stale_status
        self._namespace = namespace

    def describe(self, params: Mapping[str, Any]) -> str:
        stable = f", and to stay so for {wording.seconds(self.stable_for)}" if self.stable_for else ""
        text = f"Waits up to {wording.seconds(self.timeout, params)} for {self._describe_goal()}{stable}."
        if self.fail_on:
            others = f", there or in {wording.resource(self.also_watch)}" if resources.as_list(self.also_watch) else ""
            text += f" It fails at once on {wording.listed(map(wording.condition, self.fail_on), 'or')}{others}."
        return text

    def _describe_goal(self) -> str:
        return f"{self._describe_resource()} {wording.goal(self.until)}"

    def _targets(self, attempt: Attempt) -> list[Target]:
        raise NotImplementedError

    def _wait_options(self, target: Target) -> dict[str, Any]:
        raise NotImplementedError

    def _output(self, outcomes: Sequence[Outcome]) -> Any:
        raise NotImplementedError

    def validate(self, run: Run) -> None:
        super().validate(run)
        if not self.until:
            raise SetupError("until is empty. Give at least one condition.")
        for condition in (*self.until, *self.fail_on):
            conditions.validate(condition, self.args)
        resources.validate_references(self.also_watch, "also_watch")
        for name, seconds in (("timeout", self.timeout), ("stable_for", self.stable_for)):
            resources.validate_seconds(name, seconds)
        if self.stable_for >= run.timeout_or(self.timeout):
            raise SetupError(
                f"A wait of {run.timeout_or(self.timeout):g} s can never end. Make the timeout longer than stable_for."
            )
        defers(self.deferrable)

    def plan(self, run: Run, mode: Mode) -> Plan:
        plan = super().plan(run, mode)
        plan.kind_names += resources.kind_names(self.also_watch)
        if mode is Mode.ONLINE:
            earlier, watched = resources.kinds_of(self.since, run), plan.output_kinds
            if earlier and watched and not set(earlier) & set(watched):
                raise _incomparable(earlier[0].name, watched[0])
            guarded = resources.kinds_of(self.also_watch, run)
            plan.permissions += self._permissions(run, guarded)
            if self._are_all_kinds_known(run):
                for condition in (conditions.parse(each, {}) for each in self.fail_on):
                    plan.fields += [FieldUse(condition.text, [*watched, *guarded], each) for each in condition.paths]
        return plan

    def _are_all_kinds_known(self, run: Run) -> bool:
        given = resources.as_list([self.resource, self.also_watch])
        return "resource" not in self._computed and all(resources.kinds_of(each, run) for each in given)

    def perform(self, attempt: Attempt) -> Any:
        self.validate(attempt.run)
        planned, connect = self._build_waits(attempt), attempt.run.cluster.client.connector()
        if not (defers(self.deferrable) and all(each.portable for each in planned)):
            finish = functools.partial(self._finish, attempt)
            return self._wait_then(attempt, lambda: waits.block_on(planned, connect), finish)
        has_triggerer = not attempt.run.scenario.background
        if has_triggerer and (outcomes := waits.block_with_timeout(planned, connect, SECONDS_BEFORE_DEFERRING)):
            return self._finish(attempt, outcomes)
        planned = [_with_first_state(attempt.run.cluster, each) for each in planned]
        sealer = attempt.boundary.sealer
        trigger = WaitTrigger(
            attempt.run.conn_id, [sealer.seal(each.model_dump_json()) for each in planned], sealer.key
        )
        return self._defer_to(attempt, trigger)

    def _resumed(self, event: list[str], attempt: Attempt) -> Any:
        outcomes = [Outcome.model_validate_json(each) for each in attempt.boundary.sealer.unseal(event)]
        self._resolve_references(attempt)
        attempt.step.started = (attempt.checkpoint("start").read() or {}).get("time", attempt.step.started)
        return self._finish(attempt, outcomes)

    def _finish(self, attempt: Attempt, outcomes: Sequence[Outcome]) -> Any:
        attempt.require_met(outcomes)
        attempt.step.summary = "\n".join(line for each in outcomes for line in (each.summary, *each.notes))
        return self._output(outcomes)

    def _build_waits(self, attempt: Attempt) -> list[Wait]:
        run, targets = attempt.run, self._targets(attempt)
        writes = [self._write_to_start_from(each) for each in targets]
        guarded = [self._target(run, each) for each in resources.as_list(self.also_watch)]

        def begin() -> dict[str, Any]:
            # Pinned, so that nothing is missed between a worker and the triggerer, or between two tries.
            pairs = zip(targets, writes, strict=True)
            versions = [
                objects.version(write) if write else run.cluster.current_version(target) for target, write in pairs
            ]
            return {
                "time": time.time(),
                "versions": versions,
                "guards": list(map(run.cluster.current_version, guarded)),
            }

        start = attempt.once("start", begin)
        attempt.step.started = start["time"]
        deadline = start["time"] + run.timeout_or(self.timeout)
        common = {"fail_on": self.fail_on, "args": self.args, "began": start["time"], "deadline": deadline}
        common["allow_stale_status"] = self.allow_stale_status
        guards = [
            Wait(target=target, until=[conditions.never], is_guard=True, since=version, **common)
            for target, version in zip(guarded, start["guards"], strict=True)
        ]
        return guards + [
            Wait(
                target=target,
                until=self.until,
                stable_for=self.stable_for,
                since=version,
                replays=write is not None,
                after_a_gap=objects.AFTER_A_GAP in (write or {}),
                first_state=write if write and _is_target(write, target) and objects.AFTER_A_GAP not in write else None,
                **common,
                **self._wait_options(target),
            )
            for target, write, version in zip(targets, writes, start["versions"], strict=True)
        ]

    def _write_to_start_from(self, target: Target) -> Object | None:
        writes = [] if self.since is None else resources.as_list(self.since)
        if not all(resources.is_object(each) and objects.version(each).isdigit() for each in writes):
            raise SetupError("since is not an object that the cluster has stored. Give an earlier task's .output.")
        comparable = [each for each in writes if objects.group_kind(each) == target.kind.group_kind]
        if writes and not comparable:
            raise _incomparable(writes[0]["kind"], target.kind)
        own = [each for each in comparable if _is_target(each, target)]
        return min(own or comparable, key=lambda each: int(objects.version(each)), default=None)


def defers(deferrable: bool | None) -> bool:
    """Whether a sensor with this argument waits in the triggerer. It raises if `NIGHTRIG_WAITS` is wrong."""
    by_default = Settings().defer_waits
    return by_default if deferrable is None else deferrable


def _with_first_state(cluster: Cluster, wait: Wait) -> Wait:
    """Add the object as it is at `since`. A triggerer that restarts much later could no longer list that state."""
    if wait.first_state or not wait.target.name:
        return wait
    with contextlib.suppress(ApiError):
        return wait.model_copy(update={"first_state": next(cluster.iter_objects(wait.target, at=wait.since), None)})
    return wait


def _is_target(obj: Object, target: Target) -> bool:
    return (objects.namespace(obj), objects.name(obj)) == (target.namespace, target.name) and target.includes(obj)


def _incomparable(earlier: str, watched: Kind) -> SetupError:
    return SetupError(
        f"since is a {earlier}, but the wait is on {watched.plural}, and only one kind's versions can be compared. "
        "Give the output of an earlier task on the same kind, or leave it out."
    )
