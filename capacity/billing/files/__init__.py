"""Reading rates and owners from a spreadsheet's CSV, however it was saved."""
