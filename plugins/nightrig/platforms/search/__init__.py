"""Parallel searches on plain Jobs. `nightrig.search` builds their manifests."""
