"""The real server, set up through its environment, with the real clock."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import requests

from tests.accounts.sso.provider import CLIENT
from tests.support.processes import wait_for

pytestmark = pytest.mark.slow


def test_parallel_requests_share_one_refresh_until_the_group_is_lost(installation, page, running_provider):
    provider = running_provider
    provider.set_user("engineer", groups=["platform"])
    installation.env |= CLIENT | {
        "ULLAGE_OIDC_ISSUER": provider.url,
        "ULLAGE_OIDC_ADMIN_GROUPS": "platform",
        "ULLAGE_OIDC_RECHECK_SECONDS": "10",
    }
    server = installation.serve("--no-collect")
    page.goto(f"{installation.url}/users/")
    provider.sign_in_with(page, "engineer")
    page.wait_for_url(f"{installation.url}/users/")
    cookies = {cookie["name"]: cookie["value"] for cookie in page.context.cookies(installation.url)}

    def ask(path):
        return requests.get(installation.url + path, cookies=cookies, timeout=60)

    def groups_after_a_burst():
        with ThreadPoolExecutor(6) as pool:
            replies = list(pool.map(ask, ["/api/v1/users/"] * 6))
        assert [reply.status_code for reply in replies] == [200] * 6
        return next(user["groups"] for user in replies[-1].json()["results"] if user["single_sign_on"])

    # Twice, so that the second round needs the refresh token which the first one was given.
    for extra in ("second", "third"):
        provider.set_user("engineer", groups=["platform", extra])
        wait_for(lambda extra=extra: extra in groups_after_a_burst(), "the new group", pause=2)
    provider.set_user("engineer", groups=["cyclists"])
    wait_for(lambda: ask("/api/v1/me/").status_code == 401, "the session to end", pause=1)
    assert CLIENT["ULLAGE_OIDC_CLIENT_SECRET"] not in server.output
