"""What a run leaves behind: its record, and the JUnit file and the page made from it."""
