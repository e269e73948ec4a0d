"""Run scenarios to their end with no Airflow server: one child process for each DAG file."""
