"""Kueue. It has no scenario and submits nothing, but a profile can put every scenario's jobs in its queue."""
