"""Experiments that cost next to nothing: a shell for the trainer, and the suggestion service that is written in Go."""

import yaml

from nightrig import paths
from nightrig.kube import manifests

# A trial that ends before its collector has found it can fail.
_AWAIT_COLLECTOR = "until ls -l /proc/*/fd 2>&- | grep -q inotify; do sleep 1; done"


def experiment(name, *, then="true", objective=None, container=None, **spec):
    """A file for a case. Its trials report their learning rate as their loss, and `then` run another command."""
    body = manifests.load(paths.include() / "manifests/katib_e2e")[0].body
    body["metadata"]["name"] = name
    body["spec"] |= {"algorithm": {"algorithmName": "sobol"}} | spec
    body["spec"]["objective"] |= {"additionalMetricNames": []} | (objective or {})
    report = "printf 'loss=%f momentum=%f\\n' ${trialParameters.lr} ${trialParameters.momentum}"
    shell = {"image": "busybox", "command": ["sh", "-c", f"({_AWAIT_COLLECTOR}; sleep 2; {report} && {then})"]}
    (trainer,) = body["spec"]["trialTemplate"]["trialSpec"]["spec"]["template"]["spec"]["containers"]
    trainer |= shell | {"resources": {}} | (container or {})
    if trainer["command"] is None:
        del trainer["command"]
    return {f"experiments/{name}.yaml": yaml.safe_dump(body)}
