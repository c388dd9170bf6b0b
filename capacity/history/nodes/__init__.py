"""What kubelets last said about their nodes, and how that enters a snapshot."""
