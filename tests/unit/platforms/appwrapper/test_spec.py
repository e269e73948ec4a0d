from nightrig import platforms
from nightrig.kube import diagnosis
from nightrig.kube.evidence import Evidence

COMPONENT = {"kind": "Job", "conditions": [{"reason": "ComponentCreationErrored"}]}


def test_a_component_that_cannot_be_created_is_a_likely_cause():
    wrapper = {"apiVersion": "workload.codeflare.dev/v1beta2", "kind": "AppWrapper", "metadata": {"name": "w"}}
    evidence = Evidence(objects=[wrapper | {"status": {"phase": "Resuming", "componentStatus": [COMPONENT]}}])
    (cause,) = diagnosis.likely_causes(evidence, "ours", rules=platforms.diagnosis_rules())
    assert "AppWrapper/w cannot create its Job" in cause
