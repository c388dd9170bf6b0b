"""Stores the list of workloads after each snapshot, so that sorting and searching need not read every pod.

A reader uses it only if it is of the very snapshot and prices that were asked for, and else reads the pods.
"""
