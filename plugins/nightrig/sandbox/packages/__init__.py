"""Programs from conda-forge, Debian and Go modules, each fetched once into the cache."""
