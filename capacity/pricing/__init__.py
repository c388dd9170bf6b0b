"""Rates, sharing of idle and shared cost, and rounding. Pure."""
