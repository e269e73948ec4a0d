"""The parallel search's Airflow DAG. docs/parallel_search.md lists its checks."""

from collections.abc import Callable, Mapping
from typing import Any

from airflow.sdk import Param, TaskGroup

from nightrig import PrepareOperator, SearchOperator, SearchSensor, scenario
from nightrig.platforms.search.checks import equals_local, stayed_in_its_space
from nightrig.platforms.search.spec import SPEC
from nightrig.runtime import param_formats
from nightrig.search.options import options_from_params

# The fits take moments, so small workers will do, and a small cluster has room for all three searches.
REQUESTS = {"cpu": "100m", "memory": "256Mi"}
SECONDS = 900  # A stock image must be pulled, and then installs scikit-learn.


def dataset() -> Any:
    """Return the Wisconsin breast cancer data, which comes with scikit-learn. Imports wait until a task runs."""
    from sklearn.datasets import load_breast_cancer

    return load_breast_cancer(return_X_y=True)


def classifier() -> Any:
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from sklearn.svm import SVC

    return make_pipeline(StandardScaler(), SVC())


def grid() -> Any:
    from sklearn.model_selection import GridSearchCV

    values = {"svc__C": [0.3, 1, 3, 10, 30], "svc__gamma": [0.001, 0.003, 0.01, 0.03]}
    return GridSearchCV(classifier(), values, scoring="accuracy", cv=3)


def random() -> Any:
    from scipy.stats import loguniform
    from sklearn.model_selection import RandomizedSearchCV

    distributions = {"svc__C": loguniform(0.3, 30), "svc__gamma": loguniform(0.001, 0.03)}
    return RandomizedSearchCV(classifier(), distributions, n_iter=16, scoring="accuracy", cv=3, random_state=0)


def bayes() -> Any:
    from skopt import BayesSearchCV
    from skopt.space import Real

    space = {"svc__C": Real(0.3, 30, "log-uniform"), "svc__gamma": Real(0.001, 0.03, "log-uniform")}
    return BayesSearchCV(classifier(), space, n_iter=14, scoring="accuracy", cv=3, random_state=0)


def run(*, check: str, search: Callable[[], Any], judge: Callable[..., str]) -> None:
    def start(parallel: Any, params: Mapping[str, Any]) -> Any:
        return parallel(search(), requests=REQUESTS, **options_from_params(params)).fit(*dataset())

    def verify(finished: Any) -> str:
        return judge(finished.best_search_, *dataset())

    # The tasks' docs quote these.
    start.__doc__, verify.__doc__ = f"Fit the {search.__name__} search to the breast cancer data.", judge.__doc__
    with TaskGroup(search.__name__):
        job = SearchOperator(task_id="start", check=check, search=start)
        SearchSensor(task_id="finished", check=check, resource=job.output, verify=verify, timeout=SECONDS)


@scenario(
    description="Grid, random and Bayesian searches run as Jobs, and give what they give on one machine.",
    schedule="0 2 * * *",
    params={
        "workers": Param(
            2,
            type=["null", "integer"],
            minimum=1,
            title="Workers",
            description="Pods for each search. Leave it empty for one on each schedulable node.",
        ),
        "image": Param(
            None,
            type=["null", "string"],
            format=param_formats.IMAGE,
            title="Image",
            description="The workers' image. Leave it empty for stock Python, which installs what it needs.",
        ),
        "storage": Param(
            None,
            type=["null", "string"],
            title="Storage",
            description="s3://…, gs://… or a path on a shared volume. Leave it empty for a store in the namespace.",
        ),
        "secret": Param(
            None,
            type=["null", "string"],
            format=param_formats.OBJECT_NAME,
            title="Secret",
            description="A Secret in the namespace, with the workers' credentials for the bucket.",
        ),
        "volumes": Param(
            None,
            type=["null", "object"],
            format=param_formats.CLAIMS,
            title="Shared volumes",
            description='For storage on a shared volume, its path in Airflow and its claim: {"/shared": "my-claim"}.',
        ),
    },
    **SPEC.scenario_arguments,
)
def parallel_search() -> None:
    """Run three searches on the cluster, side by side, and compare each with a local fit."""
    PrepareOperator(task_id="options", prepare=options_from_params)  # So that preflight refuses bad storage.
    run(check="S17", search=grid, judge=equals_local)
    run(check="S5", search=random, judge=equals_local)
    run(check="S8", search=bayes, judge=stayed_in_its_space)


parallel_search()
