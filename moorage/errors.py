"""The root of the errors that a command reports in one line."""


class MoorageError(Exception):
    """A failure whose message names the cause in the user's terms."""
