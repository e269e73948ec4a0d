"""What each scenario submits and how it judges what comes back: pure functions, with no Airflow."""
