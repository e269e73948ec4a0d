"""Container images: ours, assembled from the cache, and those that users load."""
