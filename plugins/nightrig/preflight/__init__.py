"""What a run needs and lacks. The preflight task and `nightrig doctor` share it."""
