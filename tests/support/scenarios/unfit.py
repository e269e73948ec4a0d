"""Scenarios that only the cluster can refuse."""

from nightrig import ApplyOperator, PatchOperator, scenario

FINE = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "fine"}}
MANIFESTS = {
    "no_crd": {"apiVersion": "ray.io/v1", "kind": "RayJob", "metadata": {"name": "x"}},
    "unknown_field": {**FINE, "metadata": {"name": "typo"}, "dta": {}},
    "no_permission": {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "x"}},
}

for name, manifest in MANIFESTS.items():

    @scenario(dag_id=name, checks={"T": "It works"})
    def unfit(manifest=manifest):
        first = ApplyOperator(task_id="first", manifest=FINE)
        second = ApplyOperator(task_id="second", check="T", manifest=manifest)
        first >> second >> PatchOperator(task_id="patch", resource=first.output, patch={"data": {}})

    unfit()
