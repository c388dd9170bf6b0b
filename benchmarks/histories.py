"""Long histories, written from inside a process."""

import random
import statistics
import time
import uuid
from decimal import Decimal
from typing import Any

from django.db import connection, transaction
from django.db.models import Model
from msgspec.structs import replace

from accounts.viewer import OPERATOR
from benchmarks.fleet import KINDS, Fleet
from capacity.accounting.pods import Pod
from capacity.accounting.snapshot import DeletedObject, Listing, Snapshot
from capacity.billing.models import Rate
from capacity.billing.services.priced_months import store_priced_months
from capacity.collection.usage.fill import fill_usage
from capacity.history.database import analyze_after_commit, batches, insert_rows
from capacity.history.models import Cluster, PodSpan
from capacity.history.record import record_snapshot
from capacity.history.rollup.update import finish_days, roll_up
from capacity.history.times import parse_time
from capacity.history.usage.models import UsageDay, WorkloadDay, unpack_containers
from capacity.history.usage.write import KEPT_DAYS, SUMMED_DAYS
from capacity.kube.decode import Decoder
from capacity.prometheus.client import Prometheus
from capacity.prometheus.settings import PrometheusSettings
from capacity.prometheus.transport import Limits, Transport
from capacity.reporting.export import formats_of
from capacity.reporting.run import parse_query, run_report
from tests.support.objects import REPORTS_BY_NAME

MONTH = {"from": "2026-03-01", "to": "2026-04-01"}
START, END = map(parse_time, MONTH.values())


def begin(pods: int) -> tuple[Cluster, list[Pod]]:
    fleet, decoder = Fleet(pods), Decoder()
    listings = [
        Listing(
            kind=kind, items=[decoder.item(kind, fleet.item(plural, n)) for n in range(fleet.count(plural))]
        )
        for plural, kind in KINDS.items()
    ]
    cluster = Cluster.objects.create(name="fleet")
    record_snapshot(cluster, Snapshot(at=START, listings=listings))
    return cluster, listings[0].items


def replay(cluster: Cluster, at: int, **changes: list[object]) -> None:
    listing = Listing(kind="Pod", is_complete=False, **changes)
    record_snapshot(cluster, Snapshot(at=at, listings=[listing], mode="replay", coverage="replayed"))


def _bytes_stored() -> int:
    """Indexes included. Postgres is first vacuumed, as its autovacuum would; SQLite is as it is."""
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            cursor.execute("VACUUM")
            cursor.execute("SELECT pg_database_size(current_database())")
        else:
            cursor.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")
        return cursor.fetchone()[0]


def _bytes_of(model: type[Model]) -> int:
    """One table with its indexes."""
    in_sqlite = "SELECT sum(pgsize) FROM dbstat JOIN sqlite_master USING (name) WHERE tbl_name = %s"
    with connection.cursor() as cursor:
        is_postgres = connection.vendor == "postgresql"
        cursor.execute(
            "SELECT pg_total_relation_size(%s)" if is_postgres else in_sqlite, [model._meta.db_table]
        )
        return cursor.fetchone()[0]


def month(lifetimes: int) -> None:
    """1,500 lasting pods in 20 namespaces, and short ones up to that many lifetimes, inserted as spans."""
    cluster, lasting = begin(1500)
    replay(cluster, END)
    columns = [field.column for field in PodSpan._meta.concrete_fields if field.column != "id"]
    models, rng = list(PodSpan.objects.values(*columns)), random.Random(1)
    with transaction.atomic():
        for numbers in batches(range(lifetimes - len(lasting)), 10_000):
            rows = []
            for number in numbers:
                start = START + (END - START) * number // lifetimes
                span = rng.choice(models) | {"uid": f"{number:036}", "name": f"job-{number}", "start": start}
                span["end"] = min(END, start + rng.randrange(10, 3600))
                rows.append([span[column] for column in columns])
            insert_rows(PodSpan, columns, rows)
        analyze_after_commit(PodSpan)
    roll_up(cluster)


def price() -> None:
    """Does what the collector does after a snapshot, at rates."""
    for resource, price in (("cpu", "0.04"), ("memory", "0.005")):
        Rate.objects.create(resource=resource, price=Decimal(price), per="hour")
    cluster = Cluster.objects.get()
    finish_days(cluster, before=END)
    store_priced_months()


def by_namespace() -> float:
    report, times = REPORTS_BY_NAME["chargeback"], []
    for _ in range(7):
        started, query = time.perf_counter(), parse_query(report, MONTH)
        assert b"team-19" in b"".join(
            formats_of(report)["csv"].write(report, query, run_report(report, OPERATOR, query))
        )
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def bytes_per_lifetime(snapshots: int, each: int) -> float:
    """Each snapshot replaces `each` of 3,000 pods. A new one waits a second for its node."""
    cluster, pods = begin(3000)
    before, rng = _bytes_stored(), random.Random(1)
    for at in range(START + 60, START + 60 * (snapshots + 1), 60):
        gone, born = [], []
        for index in rng.sample(range(len(pods)), each):
            gone.append(DeletedObject(pods[index], at - 40))
            uid = str(uuid.UUID(int=rng.getrandbits(128)))
            name = f"{pods[index].name.rpartition('-')[0]}-{uid[:5]}"
            pods[index] = replace(pods[index], uid=uid, name=name, created=at - 30, scheduled=at - 29)
            born.append(pods[index])
        replay(cluster, at, items=born, gone=gone)
        roll_up(cluster)
    return (_bytes_stored() - before) / (snapshots * each)


def bytes_of_a_quiet_day() -> int:
    cluster, _ = begin(3000)
    before = _bytes_stored()
    for at in range(START + 60, START + 86_460, 60):
        replay(cluster, at)
        roll_up(cluster)
    return _bytes_stored() - before


def fill_use(port: int, pods: int, days: int) -> dict[str, float]:
    """Reads past use, and times apart what goes into fetching and decoding the replies."""
    cluster, _ = begin(pods)
    end, fetching = START + days * 86_400, []
    replay(cluster, end)

    class TimedTransport(Transport):
        def get(self, *args: Any) -> Any:
            started = time.perf_counter()
            result = super().get(*args)
            fetching.append(time.perf_counter() - started)
            return result

    started = time.perf_counter()
    with Prometheus(PrometheusSettings(f"http://127.0.0.1:{port}")) as client:
        client._transport = TimedTransport(client.settings, Limits())
        assert fill_usage(cluster, client, START, end) == days
    seconds = time.perf_counter() - started
    stored = WorkloadDay.objects.values_list("containers", flat=True)
    return {
        "seconds": seconds,
        "fetching": sum(fetching),
        "container_bytes": _bytes_of(WorkloadDay),
        "sum_bytes": _bytes_of(UsageDay) * SUMMED_DAYS / KEPT_DAYS,
        "container_days": sum(len(unpack_containers(data)) for data in stored),
    }
