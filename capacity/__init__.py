"""Ullage: Kubernetes capacity and chargeback."""
