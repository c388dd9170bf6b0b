"""Turns spans into resource-seconds, and keeps them summed by day."""
