"""The flags and files of the paper's simulator, so that its scripts and ours can replace each other."""
