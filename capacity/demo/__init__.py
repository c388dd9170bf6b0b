"""Two generated clusters with three months of history, recorded the way real ones are."""
