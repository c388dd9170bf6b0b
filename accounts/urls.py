from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.views import LogoutView
from django.urls import path

from accounts import views
from accounts.sso import views as sso

urlpatterns = [
    path("login/", views.SignInView.as_view(), name="login"),
    path("logout/", login_not_required(LogoutView.as_view(next_page="login")), name="logout"),
    path("link/", views.login_link, name="login-link"),
    path("oidc/login/", sso.begin, name="oidc-login"),
    path("oidc/callback/", sso.callback, name="oidc-callback"),
]
