"""The age of the data, which open pages ask for now and then."""

from django.urls import path
from django.views.generic import TemplateView

urlpatterns = [path("data-age/", TemplateView.as_view(template_name="shell/age_part.html"), name="data-age")]
