"""Two generated clusters with up to three months of history, recorded the way real ones are."""
