from django.apps import AppConfig


class SavedSizesConfig(AppConfig):
    name = "capacity.saved_sizes"
