"""npm's `oidc-provider`, which the OpenID Foundation has certified, on loopback."""

import json
import shutil
import subprocess
from pathlib import Path
from urllib.parse import urljoin

import pytest
import requests
from django.test import Client

from tests.support.processes import Process, free_port, is_listening
from tests.support.services import find_program

PACKAGE = "oidc-provider@9.13.3"
CLIENT = {"ULLAGE_OIDC_CLIENT_ID": "ullage", "ULLAGE_OIDC_CLIENT_SECRET": "the-client-secret"}


class Provider:
    def __init__(self, folder):
        options = ["--no-audit", "--no-fund", "--ignore-scripts", "--prefer-offline", "--prefix", folder]
        installed = subprocess.run([find_program("npm"), "install", *options, PACKAGE], capture_output=True)
        if installed.returncode:
            pytest.skip(f"npm could not fetch {PACKAGE}")
        script = shutil.copy(Path(__file__).with_name("provider.mjs"), folder)
        self.accounts, self.file, port = {}, folder / "accounts.json", free_port()
        self.url = f"http://localhost:{port}"
        self.process = Process([find_program("node"), script, port, self.file], folder / "log")
        self.process.wait_until(lambda: is_listening(port), "it listened")

    def set_user(self, subject, **claims):
        """Without claims, the account is deleted."""
        self.accounts[subject] = claims or None
        self.file.write_text(json.dumps(self.accounts))

    def authorize(self, client, subject, start="/accounts/oidc/login/"):
        """Fills in the provider's two forms. Returns the URL to which it sends the browser back."""
        url = client.get(start, headers={"Host": "localhost"}).url
        forms = [{"prompt": "login", "login": subject, "password": "any"}, {"prompt": "consent"}]
        with requests.Session() as browser:
            while url.startswith(self.url):
                form = forms.pop(0) if "/interaction/" in url else None
                reply = browser.request("POST" if form else "GET", url, data=form, allow_redirects=False)
                url = urljoin(url, reply.headers["Location"])
        return url

    def sign_in(self, subject, **claims):
        self.set_user(subject, **claims)
        client = Client()
        client.get(self.authorize(client, subject))
        return client

    def sign_in_with(self, page, subject):
        """From Ullage's sign-in page, in a browser."""
        page.route("https://**", lambda route: route.abort())  # the provider's form asks for a web font
        page.get_by_role("link", name="Continue with single sign-on").click()
        page.locator("[name=login]").fill(subject)
        page.locator("[name=password]").fill("any")
        page.get_by_role("button", name="Sign-in").click()
        page.get_by_role("button", name="Continue").click()
