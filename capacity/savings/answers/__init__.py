"""Answers about the present that are stored for each cluster, so that a page need not work them out."""
