"""A finished month whose costs can be worked out on paper.

One node of 4 cores is watched for April 2025, all 720 hours. A core costs 0.05 an hour and memory nothing,
so the node costs 144.00: 72.00 for `shop` (2 cores), 18.00 for `rival` (half a core) and 54.00 idle.
"""

import csv
import io
from datetime import date
from decimal import Decimal

import pytest

from accounts.viewer import OPERATOR
from capacity.billing.models import OwnershipRule, Rate
from capacity.billing.services.rules import rule_update
from capacity.billing.statements import reading
from tests.billing.chargeback.world import DAY, World, at

APRIL, MAY = date(2025, 4, 1), date(2025, 5, 1)


def save(model, **values):
    return rule_update(model(), values, actor=OPERATOR)


def set_rate(resource, price, per="hour", start=date(2025, 1, 1), **values):
    return save(Rate, resource=resource, price=Decimal(price), per=per, start=start, **values)


def csv_rows(content, delimiter=","):
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"), newline=""), delimiter=delimiter))


def body_of(response):
    assert response.status_code == 200, response.content
    return b"".join(response.streaming_content) if response.streaming else response.content


def april_world():
    world = World(at("2025-04-01T00:00"))
    world.node("n1", {"cpu": 4})
    world.pod("shop/web-1", {"cpu": "1500m"}, deployment="web", labels={"example.com/cost-center": "cc-42"})
    world.pod("shop/db-0", {"cpu": "500m"})
    world.pod("rival/rival-api", {"cpu": "500m"})
    return world


@pytest.fixture
def unpriced_april(db):
    return april_world().record(30 * DAY)


@pytest.fixture
def april(unpriced_april):
    set_rate("cpu", "0.05")
    set_rate("memory", "0")
    save(OwnershipRule, namespace="shop", team="shop", cost_center="Büro")
    save(OwnershipRule, namespace="rival", team="rivals")
    return unpriced_april


@pytest.fixture(autouse=True)
def _no_statement_of_another_test():
    """Two tests can close the same month in the same second, which one database cannot."""
    reading._summaries.cache_clear()
