"""The planners, on stored snapshots and within a viewer's scope."""
