"""Settings, URLs, WSGI and the Celery app."""
