from django.urls import path

from capacity.collection.pushed import api

urlpatterns = [
    path("api/v1/push/", api.Push.as_view(), name="api-push"),
    path("api/v1/push/failures/", api.PushFailures.as_view(), name="api-push-failures"),
]
