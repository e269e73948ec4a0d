"""Kueue: its own scenario, and the queue into which a profile can put every scenario's jobs."""
