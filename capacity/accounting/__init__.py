"""What Kubernetes counts. Pure: no Django and no I/O."""
