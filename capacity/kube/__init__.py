"""Everything that speaks a Kubernetes format. Returns accounting's types."""
