"""The status of a fleet."""

import time

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils.html import strip_tags

from capacity.history.models import Cluster
from tests.support.objects import node, pod, record

pytestmark = pytest.mark.django_db


def add(*names):
    for name in names:
        for clock in ("10:00", "10:01"):
            record(clock, pod(), node(), cluster=name)


@pytest.mark.parametrize("address", ["/status/", "/clusters/", "/api/v1/clusters/"])
def test_more_clusters_cost_no_more_queries(admin_client, address):
    counts = []
    for names in ("ab", "cdef"):
        add(*names)
        with CaptureQueriesContext(connection) as queries:
            assert admin_client.get(address).status_code == 200
        counts.append(len(queries))
    assert counts[0] == counts[1]


def test_the_cluster_that_is_furthest_behind_is_named(admin_client):
    add("a", "b", "c")
    for name, late in {"a": 0, "b": 600, "c": 120}.items():
        Cluster.objects.filter(name=name).update(
            state="active", last_attempt=int(time.time()), last_wait=late
        )
    text = strip_tags(admin_client.get("/status/").text)
    assert "2 of 3 clusters are more than a snapshot interval behind. The furthest is b, by 10 min" in text
