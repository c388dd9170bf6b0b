"""Each module's `urlpatterns` is mounted at the root."""
