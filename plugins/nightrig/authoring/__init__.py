"""`@scenario`, its params, and the bundled DAG files."""
