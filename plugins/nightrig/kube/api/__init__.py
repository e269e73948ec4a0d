"""The client, authentication, discovery and errors."""
