"""The errors that nightrig explains to its user, in place of a traceback."""


class NightrigError(Exception):
    """Base of every error whose message is written for the user."""


class SetupError(NightrigError):
    """Bad input or a missing part. The message names the cause and the cure; commands exit with 2."""


class CheckFailed(NightrigError):
    """The platform did not do what a check expects. Never retried."""


class NotApplicable(NightrigError):
    """The check has no meaning here, for the reason given. The run stays green."""
