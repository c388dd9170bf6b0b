"""The base of every error that is meant for the person using Ullage."""


class UllageError(Exception):
    """Says what failed, what that means and what to do. Shown as it is, so it never holds a secret."""
