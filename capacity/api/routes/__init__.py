"""Each module's `urlpatterns` is mounted at the root, so paths are written in full."""
