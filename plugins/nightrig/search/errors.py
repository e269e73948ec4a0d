"""Errors that are both scikit-learn's and nightrig's. Import this module late, since it loads scikit-learn."""

from sklearn import exceptions

from nightrig.errors import SetupError


class NotFittedError(SetupError, exceptions.NotFittedError):  # type: ignore[misc]
    """The search has no results yet."""


class NoSuchResult(SetupError, AttributeError):
    """The search's kind, its estimator or its `refit` leaves it without this attribute."""
