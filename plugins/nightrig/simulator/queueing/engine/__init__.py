"""The compiled part of a replay. A job is first admitted against quota (`admission`), then placed (`placement`)."""
