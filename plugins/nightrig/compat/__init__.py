"""Every use of Airflow's private parts. Each has a test in tests/unit/compat that fails when the part moves."""
