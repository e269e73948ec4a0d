"""The results of a run: its record, and the JUnit file and the page made from it."""
