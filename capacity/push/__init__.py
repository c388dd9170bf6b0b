"""Sends a cluster's snapshots to an Ullage server that cannot reach it. It loads no Django."""
