"""Everything that talks to a Kubernetes API server. Nothing here imports Airflow."""
