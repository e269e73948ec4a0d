"""Airflow DAGs that say, with evidence, whether a Kubernetes ML platform works."""
