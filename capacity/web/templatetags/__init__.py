"""Template tags: `figures` for numbers and times, `components` for the parts of a page."""
