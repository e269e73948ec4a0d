"""Send an HTTP request from inside the cluster."""

import asyncio
import contextlib
import functools
import re
import time
from collections.abc import Mapping, Sequence
from typing import Any

from airflow.sdk import XComArg

from nightrig.compat import tasks
from nightrig.errors import CheckFailed, Inconclusive, NightrigError, SetupError
from nightrig.kube import objects, waits
from nightrig.kube.api.access import Permission
from nightrig.kube.api.cluster import Cluster
from nightrig.kube.api.kinds import EVENT, POD, Target
from nightrig.kube.manifests import templates
from nightrig.kube.objects import Object
from nightrig.kube.ownership import digest
from nightrig.kube.pods import probes
from nightrig.kube.pods.probes import Probe, Reading
from nightrig.kube.waits import pulls
from nightrig.kube.waits.spec import EndReason, Outcome, Wait
from nightrig.kube.writes import applying, deleting
from nightrig.operators import arguments, wording
from nightrig.operators.base import StepOperator
from nightrig.operators.resources import validate_seconds
from nightrig.runtime import functions
from nightrig.runtime.attempt import Attempt
from nightrig.runtime.run import Mode, Plan, Run

_START_SECONDS = 120
_PULL_SECONDS = 10 * 60
_KEPT_CHARACTERS = 16 * 1024
_UNKNOWN_URL = "http://known-at-run-time"


class HttpProbeOperator(StepOperator):
    """Send GET requests from a new pod until one gets the answer. The output has `status`, `body` and named groups.

    :param url: the address, or a function that returns it.
    :param status: the status that the answer must have, or None if there must be no connection.
    :param pattern: a regular expression that the body must match.
    :param timeout: seconds from the start of the pod, unless the run's `timeout` param is set.
    :param labels: for the pod, so that a NetworkPolicy can select it.
    :param verify_tls: False to accept any certificate.
    """

    template_fields: Sequence[str] = (*StepOperator.template_fields, "status", "pattern", "labels")

    def __init__(
        self,
        *,
        url: Any,
        status: Any = 200,
        pattern: Any = None,
        timeout: float = 60,
        labels: Mapping[str, Any] | None = None,
        verify_tls: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.url = url  # Not a template field: Airflow would store and show it, tokens included.
        self.status = status
        self.pattern = pattern
        self.timeout = timeout
        self.labels: Any = {} if labels is None else labels
        self.verify_tls = verify_tls
        self._supplied = arguments.placeholders(status=status, pattern=pattern)
        XComArg.apply_upstream_relationship(self, url)

    def describe(self, params: Mapping[str, Any]) -> str:
        body = f" and a body that matches {wording.pattern(self.pattern)}" if self.pattern else ""
        goal = "no connection can be made" if self.status is None else f"one gets status {wording.value(self.status)}"
        return (
            f"Sends GET requests to {wording.url(self.url)} from a new pod, "
            f"for up to {wording.seconds(self.timeout, params)}, until {goal}{body}."
        )

    def validate(self, run: Run) -> None:
        if callable(self.url):
            functions.validate(self.url, self.args)
        elif not tasks.is_placeholder(self.url):
            probes.validate_url(self.url)
        if self.status is not None:
            arguments.validate_number("status", self.status, 100, 599)
        if arguments.optional_pattern(self.pattern) and self.status is None:
            raise SetupError("status=None means no connection, so there is no body to match. Leave pattern out.")
        validate_seconds("timeout", self.timeout)
        if arguments.has_placeholder(self.labels):
            return
        if not isinstance(self.labels, dict) or not all(isinstance(each, str) for each in self.labels):
            raise SetupError(f"labels is {self.labels!r}. Give a dict, such as {{'role': 'client'}}.")
        if problem := next(templates.label_problems(self.labels), None):
            raise SetupError(f"labels {problem}")

    def plan(self, run: Run, mode: Mode) -> Plan:
        if not run.scenario.creates:
            raise SetupError("A probe creates a pod. Remove creates=False from the scenario.")
        probe = self._probe(run, self.url if isinstance(self.url, str) else _UNKNOWN_URL)
        labels = {} if arguments.has_placeholder(self.labels) else self.labels
        plan = Plan(manifests=[probe.manifest(f"probe-{digest(run.owner.key, self.task_id)}", labels)])
        if mode is Mode.ONLINE:
            plan.permissions = [
                Permission(POD, "log", run.namespace, "get"),
                Permission(EVENT, "", run.namespace, "list"),
            ]
        return plan

    def perform(self, attempt: Attempt) -> Any:
        run, cluster = attempt.run, attempt.run.cluster
        arguments.require_supplied(self, self._supplied)
        self.validate(run)
        given = self._resolve_argument(attempt, self.url)
        url = functions.call(given, run, self.args) if callable(given) else given
        probes.validate_url(url)
        if self.status is None:
            probes.require_service_port(cluster, run.namespace, url)
        probe, seed = self._probe(run, url), digest(run.owner.key, *attempt.instance, attempt.generation)
        manifest = probe.manifest(f"probe-{seed}", self.labels)
        (pod,) = applying.apply(cluster, run.owner, run.namespace, [manifest], seed)
        attempt.add_to_timeline(pod, "created")
        began = attempt.once("start", time.time)
        start = Wait(
            target=Target.of(POD, pod),
            until=[probes.has_started],
            fail_on=[probes.cannot_start],
            began=began,
            deadline=began + run.timeout_or(_START_SECONDS),
            pull_allowance=pulls.Allowance(
                pods=pulls.Pods.of(pod, re.escape(objects.name(pod))), seconds=_PULL_SECONDS
            ),
        )
        finish = functools.partial(self._finish, attempt, probe, pod)
        return self._wait_then(attempt, lambda: _observe(cluster, probe, pod, start), finish)

    def _probe(self, run: Run, url: str) -> Probe:
        pattern = arguments.optional_pattern(self.pattern)
        return Probe(url, self.status, pattern, run.timeout_or(self.timeout), bool(self.verify_tls))

    def _finish(self, attempt: Attempt, probe: Probe, pod: Object, result: Reading | Outcome) -> Any:
        if isinstance(result, Outcome):
            attempt.seen, failure = [pod], CheckFailed(result.summary)
            self._diagnose(attempt, failure)
            _remove(attempt.run.cluster, pod)
            summary = f"The probe's {objects.title(pod)} did not start, so {probe.shown_url} was never tried."
            raise Inconclusive(summary, last_seen=result.last_seen or result.summary, causes=failure.causes)
        attempt.boundary.learn_around([pod], is_from_cluster=True)  # The body may show a Secret's value.
        if not probe.is_met_by(result):
            attempt.is_about_a_result = probe.status is None
            raise probe.failure(result)
        attempt.step.summary = f"{probe.shown_url}: {result}"
        match = probe.pattern.search(result.content) if probe.pattern else None
        body = objects.shortened(result.content.decode(errors="replace").replace("\0", "\ufffd"), _KEPT_CHARACTERS)
        return {"status": result.status, "body": body, **(match.groups if match else {})}


def _observe(cluster: Cluster, probe: Probe, pod: Object, start: Wait) -> Reading | Outcome:
    """Return what the pod saw, and remove it. If it does not start, return that outcome and leave it for diagnosis."""
    (started,) = waits.block_on([start], cluster.client.connector())
    if started.ending is not EndReason.MET:
        return started
    try:
        return asyncio.run(probes.follow(probe, pod, cluster.client.connector()))
    finally:
        _remove(cluster, pod)


def _remove(cluster: Cluster, pod: Object) -> None:
    with contextlib.suppress(NightrigError):  # The closing cleanup finds it too.
        deleting.delete(cluster, [pod])
