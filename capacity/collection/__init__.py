"""Takes snapshots from a source and hands them to history."""
