"""Whether manifests would be admitted and scheduled."""
