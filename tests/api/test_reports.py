import csv
import io

import pytest

from capacity.history.times import format_time
from tests.accounts.fixtures import make_user, signed_in
from tests.scope.world import pod


@pytest.fixture
def api(tenants, token_client):
    return token_client("viewer")


def test_a_page_has_the_envelope_and_numbers_in_base_units(api, tenants):
    page = api.get("/api/v1/namespaces/?namespace=shop").json()
    assert (page["count"], page["next"], page["previous"], page["stale"]) == (1, None, None, False)
    assert page["as_of"] == format_time(tenants.now)
    assert page["results"][0]["requests"] == {"cpu": 2.25, "memory": 2 * 2**30}


def test_csv_has_the_same_rows_unpaged(api):
    response = api.get("/api/v1/pods/?format=csv&ordering=-requests.cpu", headers={"Accept": "text/csv"})
    assert response["Content-Disposition"] == 'attachment; filename="pods.csv"'
    rows = list(csv.DictReader(io.StringIO(response.getvalue().decode("utf-8-sig"))))
    listed = api.get("/api/v1/pods/?ordering=-requests.cpu").json()["results"]
    assert [(row["uid"], float(row["requests.cpu"])) for row in rows] == [
        (row["uid"], row["requests"]["cpu"]) for row in listed
    ]
    assert rows[0]["name"] == "rival-sandbox-0"


@pytest.mark.parametrize(
    "route",
    [
        "pods/?",
        "pods/?ordering=-requests.cpu&",
        "namespaces/?ordering=requests.cpu&",
        "overhead/?group_by=workload&",
        "chargeback/?group_by=pod&ordering=-total&",
    ],
)
def test_paging_neither_skips_nor_repeats_while_snapshots_arrive(api, tenants, route):
    whole = api.get(f"/api/v1/{route}").json()["results"]
    pages, url = [], f"/api/v1/{route}page_size=3"
    while url:
        pages.append(api.get(url).json())
        # Each snapshot removes pods, and adds ones that sort first.
        newcomers = [pod("handed-over", f"a{len(pages)}-{each}", 20_000) for each in range(len(pages))]
        tenants.record(tenants.now + 60 * len(pages), newcomers)
        url = pages[-1]["next"]
    assert len(pages) > 1
    assert [row for page in pages for row in page["results"]] == whole
    assert api.get(pages[1]["previous"]).json()["results"] == pages[0]["results"]


def test_a_bad_parameter_is_a_400_that_names_it(api):
    other_question = api.get("/api/v1/pods/?page_size=1").json()["next"].partition("?")[2]
    for query, name in {
        "namepsace=shop": "namepsace",
        "namespace=": "namespace",
        "cluster=nowhere": "cluster",
        "at=tomorrow": "at",
        "at=2001-01-01": "at",
        "ordering=size": "ordering",
        "qos=Gold": "qos",
        "format=pdf": "format",
        "format=csv&page_size=1": "page_size",
        "cursor=x": "cursor",
        f"{other_question}&namespace=shop": "cursor",
    }.items():
        response = api.get(f"/api/v1/pods/?{query}")
        assert (response.status_code, list(response.json()["fields"])) == (400, [name]), query


def test_a_series_has_a_point_a_step_and_only_for_the_teams_dates(api, tenants):
    def series(client, namespace, **more):
        period = {"from": format_time(tenants.before), "to": format_time(tenants.after + 3601)}
        rows = client.get("/api/v1/trend/", period | {"namespace": namespace} | more).json()["results"]
        return [row["requests"].get("cpu", 0) for row in rows]

    member = signed_in(make_user("member", [tenants.shop]))
    # From two hours before the handover to three hours after it.
    assert series(api, "taken-over") == [5.443, 5.443, 0, 0, 0, 0.4]
    assert series(member, "taken-over") == [0, 0, 0, 0.4]
    assert series(member, "handed-over") == [0.3, 0.3]
    assert series(member, "rival-alpha") == []
    assert series(api, "shop", step="day") == [2.25]
