"""What-ifs on a stored snapshot. Pure."""
