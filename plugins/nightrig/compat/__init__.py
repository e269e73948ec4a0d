"""Every use of Airflow's private parts, and nothing else."""
