"""Spread a scikit-learn search over the pods of a Kubernetes Job."""
