"""Katib, and its `v1beta1` Experiments."""
