"""Costs as files: CSV, XLSX and FOCUS. Each is a stream of bytes that depends on its lines alone."""
