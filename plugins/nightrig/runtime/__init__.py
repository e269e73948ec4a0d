"""What a running task has: its run, stored state, connection and argument injection."""
