import pytest
from django.urls import path
from rest_framework.response import Response
from rest_framework.views import APIView

from accounts.authentication import PathTokenAuthentication

pytestmark = pytest.mark.urls(__name__)


class Role(APIView):
    def get(self, request, token):
        return Response(request.viewer.role)


urlpatterns = [
    path("open/<str:token>/", Role.as_view(authentication_classes=[PathTokenAuthentication])),
    path("default/<str:token>/", Role.as_view()),
]


@pytest.mark.parametrize(
    ("route", "role", "status"),
    [("open", "viewer", 200), ("open", "finance", 401), ("open", "admin", 401), ("default", "viewer", 401)],
)
def test_only_a_viewers_token_works_in_a_path_and_only_where_invited(client, make_token, route, role, status):
    assert client.get(f"/{route}/{make_token(role)}/").status_code == status
