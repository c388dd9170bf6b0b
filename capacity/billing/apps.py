from django.apps import AppConfig


class BillingConfig(AppConfig):
    name = "capacity.billing"
    label = "billing"
