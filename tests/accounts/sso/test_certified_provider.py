"""Against npm's `oidc-provider`, which the OpenID Foundation has certified, and the real server."""

import json
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import requests

from tests.support.processes import Process, free_port, is_listening, wait_for
from tests.support.services import find_program

pytestmark = pytest.mark.slow


def test_sign_in_with_pkce_and_lose_a_group_under_parallel_requests(installation, page, tmp_path):
    install = [
        find_program("npm"),
        "install",
        "--no-audit",
        "--no-fund",
        "--prefix",
        tmp_path,
        "oidc-provider@9",
    ]
    subprocess.run(install, check=True, capture_output=True)
    script = shutil.copy(Path(__file__).with_name("certified_provider.mjs"), tmp_path)
    groups, port = tmp_path / "groups.json", free_port()
    groups.write_text(json.dumps(["platform"]))
    installation.env |= {
        "ULLAGE_OIDC_ISSUER": f"http://localhost:{port}",
        "ULLAGE_OIDC_CLIENT_ID": "ullage",
        "ULLAGE_OIDC_CLIENT_SECRET": "the-client-secret",
        "ULLAGE_OIDC_ADMIN_GROUPS": "platform",
        "ULLAGE_OIDC_RECHECK_SECONDS": "10",
    }
    server = installation.serve("--no-collect")
    callback = f"{installation.url}/accounts/oidc/callback/"
    provider = Process([find_program("node"), script, port, callback, groups], tmp_path / "provider.log")
    installation.processes.append(provider)
    provider.wait_until(lambda: is_listening(port), "it listened")

    page.route(
        lambda url: not url.startswith(("http://localhost:", "http://127.0.0.1:")),
        lambda route: route.abort(),
    )
    page.goto(f"{installation.url}/users/")
    page.get_by_role("link", name="Continue with single sign-on").click()
    page.locator("[name=login]").fill("engineer")
    page.locator("[name=password]").fill("any")
    page.get_by_role("button", name="Sign-in").click()
    page.get_by_role("button", name="Continue").click()
    page.wait_for_url(f"{installation.url}/users/")
    cookies = {cookie["name"]: cookie["value"] for cookie in page.context.cookies(installation.url)}

    def ask(path):
        return requests.get(installation.url + path, cookies=cookies, timeout=60)

    def groups_after_a_burst():
        with ThreadPoolExecutor(6) as pool:
            replies = list(pool.map(ask, ["/api/v1/users/"] * 6))
        assert [reply.status_code for reply in replies] == [200] * 6
        return next(
            user["groups"] for user in replies[-1].json()["results"] if user["username"] == "engineer"
        )

    # Twice, so that the second round needs the refresh token which the first one was given.
    for extra in ("second", "third"):
        groups.write_text(json.dumps(["platform", extra]))
        wait_for(lambda extra=extra: extra in groups_after_a_burst(), "the new group", pause=2)
    groups.write_text(json.dumps(["cyclists"]))
    wait_for(lambda: ask("/api/v1/me/").status_code == 401, "the session to end", pause=1)
    assert "the-client-secret" not in server.output
