"""Times billing's pages and routes from inside a process, as an administrator."""

import statistics
import time

from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from accounts.bootstrap import ensure_administrator
from accounts.viewer import OPERATOR
from benchmarks.many_clusters import main_month
from capacity.billing.months import previous_month
from capacity.billing.services.closing import close_month, review_month
from capacity.billing.services.priced_months import forget_priced_months


def _client() -> Client:
    client = Client(headers={"Host": "localhost"})
    client.force_login(ensure_administrator())
    return client


def _median(client: Client, path: str, count: int) -> float:
    times = []
    for _ in range(count):
        started = time.perf_counter()
        assert client.get(path).status_code == 200
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def close_month_before() -> None:
    month = previous_month(main_month())
    close_month(month, actor=OPERATOR, acknowledge=[each.kind for each in review_month(month).concerns])


def month_by_team(count: int) -> dict[str, float]:
    client, path = _client(), f"/chargeback/?group_by=team&month={main_month():%Y-%m}"
    page = client.get(path).text
    assert 'data-group="Team 9"' in page
    assert "__unallocated__" not in page
    seconds = _median(client, path, count)
    with CaptureQueriesContext(connection) as queries:
        client.get(path)
    return {"seconds": seconds, "queries": len(queries)}


def unstored_month_by_team(count: int) -> dict[str, float]:
    """Times the page as it is between a change of a rule and the next snapshots."""
    forget_priced_months()
    return month_by_team(count)


def allocation(hours: int, count: int) -> float:
    """Asks for 30 days of `histories.month` by namespace, in steps of so many hours."""
    window = "2026-03-01T00:00:00Z,2026-03-31T00:00:00Z"
    client, path = _client(), f"/allocation?aggregate=namespace&includeIdle=true&step={hours}h"
    client.get(f"{path}&window=2026-03-01T00:00:00Z,2026-03-02T00:00:00Z")
    times = []
    for _ in range(count):
        started = time.perf_counter()
        reply = client.get(f"{path}&window={window}")
        times.append(time.perf_counter() - started)
        sets = reply.json()["data"]
        assert len(sets) == 30 * 24 // hours
        assert all(each["team-19"]["totalCost"] > 0 for each in sets)
    return statistics.median(times)
