"""The four cluster scenarios on one sandbox that has all of a production cluster's ways."""

import pytest

from nightrig.platforms.kueue.spec import QUEUE_LABEL
from nightrig.profiles.model import DEFAULT_SCENARIOS
from tests.support import clusters, production, site

NEVER_APPLICABLE = {"katib_e2e": {"K14"}, "mpijob_lifecycle": site.NEEDS_POD_STATUS | {"M11"}}


@pytest.mark.soak
def test_under_kueue_restricted_arbitrary_uids_300_crds_latency_and_the_role_all_pass(sandbox, nightrig, tmp_path):
    with (
        production.kueue(sandbox),
        production.unrelated_kinds(sandbox, 300),
        site.locked_down_namespace(sandbox) as namespace,
        production.queue(sandbox, namespace),
        production.openshift(sandbox, namespace),
        production.DistantServer(site.under_the_role(sandbox, namespace, tmp_path), tmp_path, 0.05) as server,
    ):
        production.grant_nonroot(sandbox, namespace)
        flags = site.profile(tmp_path, namespace=namespace, labels={QUEUE_LABEL: production.QUEUE})
        result = nightrig("run", *DEFAULT_SCENARIOS, *flags, "--kubeconfig", server.kubeconfig)

        assert result.code == 0
        for name in DEFAULT_SCENARIOS:
            record = result.record(f"{name}__site")
            assert site.never_passed(record) == NEVER_APPLICABLE.get(name, set())
            assert any(each["kind"] == "Workload" for each in record.evidence.objects)
            pods = [each["spec"] for each in record.evidence.objects if each["kind"] == "Pod"]
            assert {each["securityContext"]["runAsUser"] for each in pods} == {54321}
            own = [each for pod in pods for each in pod["containers"] if "runAsUser" in each["securityContext"]]
            assert {each["name"] for each in own} <= {"launcher", "worker"} if name == "mpijob_lifecycle" else not own
            assert set(clusters.leftovers(sandbox, record)) <= {
                *site.SITES_OWN,
                "LocalQueue/nightly",
                "Role/scc",
                "RoleBinding/scc",
            }
        assert len(server.unrelated_lists) == 300
        assert max(server.unrelated_lists.values()) <= 2 * len(DEFAULT_SCENARIOS)
