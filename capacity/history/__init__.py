"""The stored past, and the one path that writes it."""
