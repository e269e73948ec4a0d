"""Spread a scikit-learn search over the pods of a Kubernetes Job. docs/parallel_search.md is the manual.

Importing this imports neither Airflow nor scikit-learn, so a DAG file can afford it.
"""

from nightrig.search.driver import ParallelSearch
from nightrig.search.job import SearchFailed

__all__ = ["ParallelSearch", "SearchFailed"]
