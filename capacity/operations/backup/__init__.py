"""A backup holds every table as plain values, so that either database can take it."""
