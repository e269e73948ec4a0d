"""Airflow and PostgreSQL on this machine's loopback interface, as `nightrig up` runs them."""
