"""The tasks of a scenario. `nightrig` itself exports the public ones."""
