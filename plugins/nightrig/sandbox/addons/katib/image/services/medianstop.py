"""Katib's EarlyStopping service, for `medianstop`.

A trial is stopped if its best value after `start_step` reports is worse than the median of the succeeded trials' means
over as many reports. The service only states that rule. The metrics collector applies it, and then calls back.
"""

import json
import os
import ssl
import statistics
import time
import urllib.request
from pathlib import Path
from typing import Any

import grpc

from . import protocol
from .protocol import katib

_DEFAULTS = {"min_trials_required": 3, "start_step": 4}
_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")  # Katib gives it a Role for the Trials.
_TIMEOUT = 30


def methods() -> protocol.Methods:
    return {
        "ValidateEarlyStoppingSettings": validate,
        "GetEarlyStoppingRules": rules,
        "SetTrialStatus": mark_as_stopped,
    }


def validate(request: Any) -> Any:
    _settings(request.early_stopping)
    return katib.ValidateEarlyStoppingSettingsReply()


def rules(request: Any) -> Any:
    spec = request.experiment.spec
    settings, metric = _settings(spec.early_stopping), spec.objective.objective_metric_name
    succeeded = [each.name for each in request.trials if each.status.condition == katib.TrialStatus.SUCCEEDED]
    with grpc.insecure_channel(request.db_manager_address) as channel:
        reports = [_reported(channel, name, metric)[: settings["start_step"]] for name in succeeded]
    means = [statistics.fmean(each) for each in reports if each]
    reply = katib.GetEarlyStoppingRulesReply()
    if len(means) >= settings["min_trials_required"]:
        reply.early_stopping_rules.add(
            name=metric,
            value=str(statistics.median(means)),
            comparison=katib.LESS if spec.objective.type == katib.MAXIMIZE else katib.GREATER,
            start_step=settings["start_step"],
        )
    return reply


def mark_as_stopped(request: Any) -> Any:
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    condition = {"type": "EarlyStopped", "status": "True", "reason": "TrialEarlyStopped"}
    condition |= {"message": "Trial is early stopped", "lastUpdateTime": now, "lastTransitionTime": now}
    server = f"https://{os.environ['KUBERNETES_SERVICE_HOST']}:{os.environ['KUBERNETES_SERVICE_PORT']}"
    namespace, token = ((_ACCOUNT / name).read_text() for name in ("namespace", "token"))
    patch = urllib.request.Request(
        f"{server}/apis/kubeflow.org/v1beta1/namespaces/{namespace}/trials/{request.trial_name}/status",
        data=json.dumps([{"op": "add", "path": "/status/conditions/-", "value": condition}]).encode(),
        headers={"Authorization": f"Bearer {token}", "Content-Type": "application/json-patch+json"},
        method="PATCH",
    )
    with urllib.request.urlopen(
        patch, context=ssl.create_default_context(cafile=_ACCOUNT / "ca.crt"), timeout=_TIMEOUT
    ):
        print(f"marked {request.trial_name} as stopped", flush=True)
    return katib.SetTrialStatusReply()


def _settings(early_stopping: Any) -> dict[str, int]:
    if early_stopping.algorithm_name != "medianstop":
        raise ValueError(f"this service has no algorithm {early_stopping.algorithm_name}")
    return _DEFAULTS | protocol.read_settings(early_stopping, dict.fromkeys(_DEFAULTS, protocol.at_least(1)))


def _reported(channel: Any, trial: str, metric: str) -> list[float]:
    """Return the values of a trial's metric from Katib's database, oldest first."""
    get_log = channel.unary_unary(
        "/api.v1.beta1.DBManager/GetObservationLog",
        katib.GetObservationLogRequest.SerializeToString,
        katib.GetObservationLogReply.FromString,
    )
    reply = get_log(katib.GetObservationLogRequest(trial_name=trial, metric_name=metric), timeout=_TIMEOUT)
    return protocol.finite_numbers(each.metric.value for each in reply.observation_log.metric_logs)


if __name__ == "__main__":
    protocol.serve("EarlyStopping", 6788, methods())
