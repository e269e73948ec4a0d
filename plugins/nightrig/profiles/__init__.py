"""A deployment's clusters and their sites' settings. docs/profiles.md describes the file."""
