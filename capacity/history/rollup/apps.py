from django.apps import AppConfig


class RollupConfig(AppConfig):
    name = "capacity.history.rollup"
