"""The overview and the reports, inside Airflow's UI and behind its login."""
