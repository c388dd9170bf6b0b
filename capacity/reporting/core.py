"""What a report is. Its columns and options are declared once, for the page, the API, CSV and the command."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from accounts.viewer import Viewer
from capacity.reporting.layout import Layout
from capacity.reporting.options import Option
from capacity.reporting.unread import Unread

# Ready for JSON: a Decimal is written as a number, a datetime as RFC 3339, and money is already a string.
Row = dict[str, Any]

ColumnType = Literal[
    "text",
    "integer",
    "number",
    "cpu",  # cores
    "bytes",
    "quantity",  # in the base unit of the row's `resource`
    "ratio",  # 1 is 100%
    "money",
    "time",
    "boolean",
    "list",  # of strings
    "ids",  # sorted integers
    "resources",  # a resource map
    "breakdown",  # a resource map for each of `parts`
    "object",  # anything else; JSON text in CSV
]


@dataclass(frozen=True)
class Column:
    name: str
    label: str
    type: ColumnType = "text"
    help: str = ""
    nullable: bool = False
    shown: bool = True  # on the page and in the terminal; JSON and CSV have every column
    parts: tuple[str, ...] = ()

    @property
    def sortable(self) -> bool:
        """Returns whether rows can be sorted by it. A resource map sorts by one name, as `requests.cpu`."""
        return self.type not in ("list", "ids", "object")


@dataclass(frozen=True)
class Query:
    """A report's parsed options. `pins` maps a cluster's id to the time that an earlier page was read at."""

    values: Mapping[str, Any]
    pins: Mapping[int, int] | None = None

    def __getitem__(self, name: str) -> Any:
        return self.values.get(name)


class LazyRows(ABC):
    """Rows that are too many to hold in memory. A subclass does its own searching and ordering."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def __iter__(self) -> Iterator[Row]: ...

    @abstractmethod
    def page(self, offset: int, limit: int) -> list[Row]: ...

    @abstractmethod
    def resources(self) -> Iterable[str]:
        """Returns every name that a resource map in these rows can have."""


@dataclass
class Result:
    rows: list[Row] | LazyRows
    as_of: datetime | None = None  # the time of the oldest snapshot behind the rows
    stale: bool = False
    notices: list[str] = field(default_factory=list)
    pins: dict[int, int] = field(default_factory=dict)  # pass these back to read the next page
    extra: dict[str, Any] = field(default_factory=dict)  # more members of the API's reply, such as `coverage`
    unread: list[Unread] = field(default_factory=list)  # kinds that the rows need; the notices name them too
    for_page: dict[str, Any] = field(default_factory=dict)  # what the report's page shows beside the rows
    columns: Sequence[Column] | None = None  # where they depend on the options

    def page(self, offset: int, limit: int) -> list[Row]:
        if isinstance(self.rows, LazyRows):
            return self.rows.page(offset, limit)
        return self.rows[offset : offset + limit]


@dataclass(frozen=True)
class Format:
    """A file format that a report can be written in."""

    content_type: str
    extension: str
    write: Callable[["Report", Query, Result], Iterable[bytes]]
    is_binary: bool = False
    check: Callable[[Result], None] = lambda result: None  # may refuse the rows before any byte is written


@dataclass(frozen=True)
class Report:
    name: str
    title: str
    description: str
    columns: Sequence[Column]
    options: Sequence[Option]
    run: Callable[[Viewer, Query], Result]  # call it through `run_report`, which also searches and orders
    formats: Mapping[str, Format] = field(default_factory=dict)  # beside, or in place of, `csv` and `json`
    layout: Layout = field(default_factory=Layout)
    file_name: Callable[[Query], str] | None = None  # without an extension; the default is `name`
