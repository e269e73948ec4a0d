"""How a site's settings meet a manifest's own."""

import copy

import pytest

from nightrig.profiles import images, tailoring
from nightrig.profiles.model import Settings

MIRROR = "mirror.example.com:5000/all"


@pytest.mark.parametrize(
    ("given", "image", "used"),
    [
        ({}, "python:3.12", "python:3.12"),
        ({"registry_mirror": MIRROR}, "python:3.12", f"{MIRROR}/library/python:3.12"),
        ({"registry_mirror": MIRROR}, "team/app", f"{MIRROR}/team/app"),
        ({"registry_mirror": MIRROR}, "one.example.com/a/b:1@sha256:ab", f"{MIRROR}/a/b:1@sha256:ab"),
        ({"registry_mirror": MIRROR}, f"{MIRROR}/a:1", f"{MIRROR}/a:1"),
        ({"registry_mirror": MIRROR}, "${trialParameters.image}", "${trialParameters.image}"),
        ({"registry_mirror": {"one.example.com": MIRROR}}, "one.example.com/a:1", f"{MIRROR}/a:1"),
        ({"registry_mirror": {"one.example.com": MIRROR}}, "two.example.com/a:1", "two.example.com/a:1"),
        ({"registry_mirror": MIRROR, "images": {"python": "own.example.com/py"}}, "python:3", "own.example.com/py:3"),
        ({"images": {"python": "a:1", "library/python:3": "b:2"}}, "python:3", "b:2"),
        ({"images": {"python:3": "b:2"}}, "python:4", "python:4"),
    ],
)
def test_the_name_of_an_image_at_a_site(given, image, used):
    assert images.at_site(image, Settings.model_validate(given)) == used


def test_what_a_manifest_sets_itself_stays_and_tailoring_twice_adds_nothing():
    container = {"name": "a", "image": "a", "env": [{"name": "TZ", "value": "own"}]}
    spec = {"serviceAccountName": "own", "nodeSelector": {"pool": "own"}, "containers": [container]}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a", "labels": {"team": "own"}}, "spec": spec}
    site = Settings.model_validate(
        {
            "service_account": "site",
            "node_selector": {"pool": "site", "zone": "site"},
            "labels": {"team": "site"},
            "env": {"TZ": "site", "PRICE": "$(5)"},
            "tolerations": [{"operator": "Exists"}],
            "registry_mirror": MIRROR,
        }
    )
    before, once = copy.deepcopy(pod), tailoring.tailored(site, pod)
    assert once["metadata"] == pod["metadata"]
    assert (once["spec"]["serviceAccountName"], once["spec"]["nodeSelector"]) == (
        "own",
        {"pool": "own", "zone": "site"},
    )
    assert [each["value"] for each in once["spec"]["containers"][0]["env"]] == ["own", "$$(5)"]
    assert tailoring.tailored(site, once) == once
    assert pod == before
