import json

import pytest

from nightrig.kube import last_lines


def template(restart=None, **container):
    return {"template": {"spec": {"restartPolicy": restart, "containers": [{"name": "main", **container}]}}}


@pytest.mark.parametrize(
    ("kind", "spec", "count"),
    [
        ("Job", template("OnFailure"), 1),
        ("Job", template("Never"), 0),
        ("Job", template("Never") | {"ttlSecondsAfterFinished": 0}, 1),
        ("Job", template("OnFailure", terminationMessagePolicy="File"), 0),
        ("CronJob", {"jobTemplate": {"spec": template("OnFailure")}}, 1),
        ("OtherJob", {"roles": {"a": template(), "b": template() | {"restartPolicy": "Never"}}}, 1),
        ("Wrapper", {"items": [{"template": {"kind": "Job", "spec": template("OnFailure")}}]}, 1),
        ("Deployment", template(), 0),
    ],
)
def test_only_containers_whose_logs_would_be_lost_are_changed(kind, spec, count):
    manifest = {"kind": kind, "spec": spec}
    assert json.dumps(last_lines.with_last_lines(manifest)).count("FallbackToLogsOnError") == count
    assert "Fallback" not in json.dumps(manifest)


def test_a_message_that_the_kubelet_cut_loses_its_first_word():
    ended = {"message": "alf-a-password " + "more " * 410}
    last_lines.without_cut_words({"kind": "Pod", "status": {"containerStatuses": [{"state": {"terminated": ended}}]}})
    assert ended["message"].startswith("… more")
