"""Closing a month, and reading, downloading and correcting what was closed."""
