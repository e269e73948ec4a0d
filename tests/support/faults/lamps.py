"""ConfigMaps that are switched on and off, and waits for them."""

import time
import uuid

from nightrig.kube import waits
from nightrig.kube.api.kinds import Kind, Target
from nightrig.kube.ownership import Owner
from nightrig.kube.waits.spec import Wait
from nightrig.kube.writes import applying, patching
from nightrig.kube.writes.patching import Checkpoint, Patch

CONFIG_MAP = Kind("v1", "ConfigMap", "configmaps")
OWNER = Owner("hiccups", "one")
ON, OFF, BLOWN = (f"jsonpath={{.data.state}}={state}" for state in ("on", "off", "blown"))


def config_map(namespace, name=None, **metadata):
    metadata |= {"name": name or f"lamp-{uuid.uuid4().hex[:6]}", "namespace": namespace}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"state": "off"}}


def new_lamp(cluster, namespace="default", **metadata):
    return applying.create(cluster, OWNER, CONFIG_MAP, config_map(namespace, **metadata))


def checkpoint():
    pages = [None]
    return Checkpoint(read=lambda: pages[-1], write=pages.append)


def switch(cluster, lamp, *states):
    for state in states:
        lamp = patching.patch(cluster, lamp, Patch({"data": {"state": state}}, "merge"), checkpoint())
    return lamp


def planned(lamp, until=ON, seconds=120, **options):
    target = lamp if isinstance(lamp, Target) else Target.of(CONFIG_MAP, lamp)
    return Wait(target=target, until=[until], deadline=time.time() + seconds, **options)


def wait(way, lamp, until=ON, seconds=120, **options):
    """`way` is a proxy or a client."""
    (outcome,) = waits.block_on([planned(lamp, until, seconds, **options)], way.connect)
    return outcome
