from django.apps import AppConfig


class NodesConfig(AppConfig):
    name = "capacity.history.nodes"
