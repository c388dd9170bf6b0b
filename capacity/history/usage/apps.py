from django.apps import AppConfig


class UsageConfig(AppConfig):
    name = "capacity.history.usage"
