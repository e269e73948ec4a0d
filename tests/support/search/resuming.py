"""One real search that is cancelled and resumed, for each kind of storage."""

import collections

import pandas as pd
import pytest

from nightrig.errors import SetupError
from nightrig.search import ParallelSearch, SearchFailed
from tests.support.search.estimators import Witness, fits_in
from tests.support.search.local import HalvingGridSearchCV, X, assert_same_results

TIMEOUT = 600


def halving(**estimator):
    """Its rounds have 9, 3 and 1 candidates, with 8, 24 and 72 samples."""
    return HalvingGridSearchCV(Witness(**estimator), {"value": range(1, 10)}, cv=2, random_state=0)


def counted_fits(folder):
    return collections.Counter(fit[:2] for fit in fits_in(folder))


def fits_of_halving():
    rounds = {8: range(1, 10), 24: (7, 8, 9), 72: (9,)}
    return collections.Counter({(9, 150): 1, **{(value, size): 2 for size in rounds for value in rounds[size]}})


def cancel_and_resume(namespace, claim, storage_options=None, **options):
    volume = namespace.shared_volume(claim)
    if options.get("storage") == "volume":
        options["storage"] = volume / "searches"
    options |= {"workers": 2, "volumes": {volume: claim}, "storage_options": storage_options}
    search = namespace.search(halving(folder=volume, held=5), **options).fit(X)
    assert search.partial_results() == {}

    # While one worker is held up, the other does the rest of the first round, and waits.
    namespace.eventually(lambda: search.done() or (search.progress() == (8, 13) and (5, 8) in counted_fits(volume)))
    assert list(pd.DataFrame(search.partial_results())["param_value"]) == [1, 2, 3, 4, 6, 7, 8, 9]
    with pytest.raises(SetupError, match="is still running"):
        search.resume()
    search.cancel()
    namespace.eventually(lambda: not namespace.names("jobs,pods,configmaps", search))
    with pytest.raises(SearchFailed, match="Call resume"):
        search.wait(progress=False)

    loaded = ParallelSearch.load(search.uri, kubeconfig=namespace.sandbox.kubeconfig, storage_options=storage_options)
    assert list(loaded.partial_results()["rank_test_score"]) == [8, 7, 6, 5, 4, 3, 2, 1]
    (volume / "released").touch()
    job = namespace.get("job", loaded.resume(workers=1, limits={"memory": "1Gi"}).job_name)["spec"]
    assert (job["parallelism"], job["template"]["spec"]["containers"][0]["resources"]["limits"]["memory"]) == (1, "1Gi")

    assert_same_results(search.wait(TIMEOUT, progress=False), halving().fit(X))  # The first object follows.
    assert counted_fits(volume) == fits_of_halving() + collections.Counter([(5, 8)])
    search.delete()
    namespace.eventually(lambda: search.task_name not in namespace.kubectl("get", "jobs,pods,configmaps"))
