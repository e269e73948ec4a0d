"""What a search would create, worked out with no cluster and no storage."""

from typing import Any, Self

from nightrig.kube.objects import Object
from nightrig.search import driver, job, packing
from nightrig.search.saved import Fit
from nightrig.search.site import Site


class Preview:
    """Stands in for `ParallelSearch`. It reads no data, so the workers' settings list only the usual packages."""

    def __init__(self, site: Site, search: Any, **given: Any) -> None:
        self._search = driver.at(site, search, **given)
        self.manifests: list[Object] = []

    def fit(self, *data: Any, **fit_params: Any) -> Self:
        options, location = self._search._options, self._search._location
        fit = Fit(name=job.new_name(options.task_name), candidates=0, workers=options.workers or 1)
        store = location.store.manifests(options.image or packing.STOCK_IMAGE) if location.store else []
        self.manifests = [*store, *job.manifests(options, fit, location, options.packages, ())]
        return self
