"""The few things that SQLite and Postgres do differently."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any, TypeVar

import msgspec
from django.core.exceptions import EmptyResultSet
from django.db import connection, models, transaction
from django.db.models.functions import Collate
from django.db.models.lookups import IContains, In

from capacity.accounting.quantity import INT64_MAX

T = TypeVar("T")
QuerySetT = TypeVar("QuerySetT", bound=models.QuerySet[Any])

# Well under the number of parameters that either database takes in one statement.
BATCH = 2000


@models.BigAutoField.register_lookup
class IdIn(In):  # type: ignore[type-arg]
    """Finds nothing for an id that no row can have, as `pk=` does. SQLite's driver would raise instead."""

    def get_prep_lookup(self) -> Any:
        ids = super().get_prep_lookup()
        if not isinstance(ids, list):  # a subquery
            return ids
        return [each for each in ids if not isinstance(each, int) or each.bit_length() < 64]


@models.CharField.register_lookup
class Among(models.Lookup):  # type: ignore[type-arg]
    """Is `in` for thousands of strings. It sends them as one parameter, so the query is quick to build."""

    lookup_name = "among"
    prepare_rhs = False

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, list[Any]]:
        if not self.rhs:
            raise EmptyResultSet
        column, params = self.process_lhs(compiler, connection)
        if connection.vendor == "postgresql":
            return f"{column} = ANY(%s::text[])", [*params, list(self.rhs)]
        values = msgspec.json.encode(list(self.rhs)).decode()
        return f"{column} IN (SELECT value FROM json_each(%s))", [*params, values]


def batches(items: Iterable[T], size: int = BATCH) -> Iterator[list[T]]:
    iterator = iter(items)
    while batch := list(islice(iterator, size)):
        yield batch


def insert_rows(model: type[models.Model], columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    """Inserts plain values, several times faster than `bulk_create`."""
    if not rows:
        return
    target = f"{model._meta.db_table} ({', '.join(map(connection.ops.quote_name, columns))})"
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            with connection.wrap_database_errors, cursor.copy(f"COPY {target} FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)
        else:
            cursor.executemany(f"INSERT INTO {target} VALUES ({', '.join(['%s'] * len(columns))})", rows)


def update_rows(model: type[models.Model], columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    """Each row holds the new values of `columns`, then the id."""
    if not rows:
        return
    table, names = model._meta.db_table, [connection.ops.quote_name(column) for column in columns]
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":  # one statement, since its driver is slow to send many
            types = {each.column: each.db_type(connection) for each in model._meta.concrete_fields}
            arrays = ", ".join(f"%s::{types[column]}[]" for column in (*columns, "id"))
            values = [list(column) for column in zip(*rows, strict=True)]
            cursor.execute(
                f"UPDATE {table} SET {', '.join(f'{name} = new.{name}' for name in names)} "
                f"FROM unnest({arrays}) AS new({', '.join(names)}, id) WHERE {table}.id = new.id",
                values,
            )
        else:
            changes = ", ".join(f"{name} = %s" for name in names)
            cursor.executemany(f"UPDATE {table} SET {changes} WHERE id = %s", rows)


def delete_rows(model: type[models.Model], columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    """Each row holds values of `columns`, which an index should begin with."""
    if rows:
        equal = " AND ".join(f"{connection.ops.quote_name(column)} = %s" for column in columns)
        with connection.cursor() as cursor:
            cursor.executemany(f"DELETE FROM {model._meta.db_table} WHERE {equal}", rows)


def in_64_bits(number: int) -> int:
    return max(-INT64_MAX, min(number, INT64_MAX))


def by_code_point(column: str) -> Collate:
    """Returns a text column that sorts as Python's strings do, whatever the database's locale."""
    return Collate(column, "C" if connection.vendor == "postgresql" else "BINARY")


def contains(column: str, text: str) -> models.Q:
    """Is `icontains`. Postgres folds the case of ASCII several times faster without its locale."""
    if connection.vendor == "postgresql" and text.isascii():
        return models.Q(IContains(by_code_point(column), text))
    return models.Q(**{f"{column}__icontains": text})


def spans_by_name(spans: QuerySetT) -> QuerySetT:
    """Has SQLite scan open spans through their index by name. It would jump about the table by node."""
    return spans.filter(namespace__gte="") if connection.vendor == "sqlite" else spans


def analyze_after_commit(*changed: type[models.Model]) -> None:
    """Runs ANALYZE after a large write, since Postgres plans with stale statistics until autovacuum runs."""

    def analyze() -> None:
        with connection.cursor() as cursor:
            cursor.execute(f"ANALYZE (SKIP_LOCKED) {', '.join(model._meta.db_table for model in changed)}")

    if connection.vendor == "postgresql":
        transaction.on_commit(analyze, robust=True)


@contextmanager
def consistent_read() -> Iterator[None]:
    """Opens a read-only block in which all queries see the same data, without blocking any writer."""
    if connection.in_atomic_block:
        yield
    elif connection.vendor == "postgresql":
        with transaction.atomic():
            with connection.cursor() as cursor:
                cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            yield
    else:
        sqlite: Any = connection
        sqlite.ensure_connection()
        mode, sqlite.transaction_mode = sqlite.transaction_mode, "DEFERRED"
        try:
            with transaction.atomic():
                yield
        finally:
            sqlite.transaction_mode = mode
