"""How the REST API learns who is asking."""

from rest_framework import authentication, exceptions
from rest_framework.request import Request

from accounts import tokens
from accounts.access import viewer_of_token
from accounts.models import Token


class BearerAuthentication(authentication.BaseAuthentication):
    """`Authorization: Bearer TOKEN`. Sets `request.viewer`, and `request.auth` to the stored token."""

    def authenticate(self, request: Request) -> tuple[None, Token] | None:
        secret = self.secret(request)
        if secret is None:
            return None
        try:
            token = tokens.authenticate(secret)
        except tokens.TokenRefused as error:
            raise exceptions.AuthenticationFailed(str(error)) from error
        request._request.viewer = viewer_of_token(token)
        return None, token

    def secret(self, request: Request) -> str | None:
        scheme, _, secret = request.headers.get("Authorization", "").strip().partition(" ")
        return secret.strip() if scheme.lower() == "bearer" else None

    def authenticate_header(self, request: Request) -> str:
        return 'Bearer realm="ullage"'
