"""The per-node process. Imports neither Django nor the Kubernetes client."""
