"""What one run has left on a sandbox that others use too: objects, processes and mounts."""

import contextlib
import subprocess
import time
from pathlib import Path

from nightrig.kube import objects
from nightrig.kube.api import kubeconfig
from nightrig.kube.api.kinds import Kind, Target
from tests.support import clusters

_VOLUME = Kind("v1", "PersistentVolume", "persistentvolumes", namespaced=False)
_KUBELET_SECONDS = 120  # It tidies up after a pod, and after a claim, only once that is gone from the API.


@contextlib.contextmanager
def pod_register(sandbox, file):
    """Gives a function from a namespace to the UID of every pod that it has had meanwhile."""
    columns = "--output=custom-columns=:.metadata.namespace,:.metadata.uid"
    command = [*sandbox.kubectl_command(), "get", "pods", "--all-namespaces", "--watch", columns]

    def pods_of(namespace):
        rows = [line.split() for line in file.read_text().splitlines()]
        return {row[1] for row in rows if row[:1] == [namespace] and len(row) == 2}

    with file.open("w") as output, subprocess.Popen(command, stdout=output) as watcher:
        try:
            yield pods_of
        finally:
            watcher.kill()


def on_the_machine(marks):
    """The processes whose cgroup or environment has one of these texts, and such mounts in any mount namespace."""
    spellings = {each.encode() for mark in marks for each in (mark, mark.replace("-", "_"))}
    processes, mounts = [], set()
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            lines = (folder / "mountinfo").read_bytes().splitlines()
            mounts |= {line.split()[4].decode() for line in lines if any(each in line for each in spellings)}
            identity = (folder / "cgroup").read_bytes() + (folder / "environ").read_bytes()
            if any(each in identity for each in spellings):
                processes.append(f"{folder.name} {(folder / 'comm').read_text().strip()}")
    return {"processes": processes, "mounts": sorted(mounts)}


def left_by(sandbox, record, marks):
    """Objects must be gone when the run ends. What the kubelet removes gets some time."""
    left, cluster = clusters.leftovers(sandbox, record), kubeconfig.open_cluster(sandbox.kubeconfig)
    give_up = time.monotonic() + _KUBELET_SECONDS
    while True:
        volumes = [
            objects.title(each)
            for each in cluster.iter_objects(Target(_VOLUME))
            if objects.get_in(each, "spec", "claimRef", "namespace") == record.namespace
        ]
        found = on_the_machine(marks)
        if not (volumes or any(found.values())) or time.monotonic() > give_up:
            return {"objects": left + volumes, **found}
        time.sleep(2)
