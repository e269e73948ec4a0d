"""Recognise credentials and replace them. docs/verdicts.md has the rules."""

from nightrig.redaction.redactor import REDACTED, Redactor
from nightrig.redaction.sealing import Sealer
from nightrig.redaction.urls import without_login

__all__ = ["REDACTED", "Redactor", "Sealer", "without_login"]
