"""Create, patch and delete, in ways that are safe to repeat."""
