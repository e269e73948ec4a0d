"""The declaration of the parallel search."""

from nightrig.platforms import MANAGE, PlatformSpec, RbacRule

SPEC = PlatformSpec(
    name="Parallel search",
    scenario="parallel_search",
    is_default=True,
    checks={
        "S17": "A grid search gives the local search's scores and winner, and its estimator predicts",
        "S5": "A seeded random search draws the local search's candidates, and scores them alike",
        "S8": "A Bayesian search spends its budget within its space, and its winner scores as it does locally",
    },
    rbac=[
        RbacRule("batch", ["jobs"], MANAGE, "The workers, and the store for their results."),
        RbacRule("apps", ["deployments"], MANAGE),
        RbacRule("", ["configmaps", "persistentvolumeclaims", "secrets", "services"], MANAGE),
        RbacRule("", ["services/proxy"], ["get", "update", "delete"]),
        RbacRule("", ["pods/portforward"], ["get", "create"], "For a control plane that has no route to the store."),
        RbacRule("", ["nodes"], ["list"], "With no `workers`, one starts on each node.", cluster_role_only=True),
    ],
)
