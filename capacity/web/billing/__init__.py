"""The parts of the pages for chargeback, statements, rates and owners."""
