"""Policies that users write in files of their own. docs/simulator-policies.md describes what they see."""
