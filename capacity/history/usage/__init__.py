"""What pods were measured to use: one bounded summary per namespace and day."""
