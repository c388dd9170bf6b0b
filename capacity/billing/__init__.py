"""Stored rates, owners, invoices and statements."""
