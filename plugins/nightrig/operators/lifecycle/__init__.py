"""The tasks that `@scenario` adds around the author's own."""
