"""The forms and charts of the planners' pages."""
