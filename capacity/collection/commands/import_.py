"""`ullage import`. With --server it needs no database, so Django is started only without it."""

import argparse
import time
from typing import NamedTuple
from zoneinfo import ZoneInfo

from capacity.agent.client import Misconfigured, NotDelivered, Rejected
from capacity.cli import startup
from capacity.cli.output import UsageError, describe_counts, print_json, progress, say, warn
from capacity.history.times import TimeError, format_time, parse_time
from capacity.kube.files import Dump, read_dump
from capacity.push.annotations import adopt_annotations
from capacity.push.flags import add_server_flags, server_from_flags
from capacity.push.message import Message, dump_message
from capacity.push.server import Receipt, Server

_TRIES = 4


class _Imported(NamedTuple):
    dump: Dump
    pods: int | None
    rows_written: int
    warnings: list[str]


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths", nargs="+", metavar="PATH", help="a file, a folder, an archive, or - for stdin"
    )
    parser.add_argument("--cluster", metavar="NAME", required=True, help="registered if it is new")
    parser.add_argument("--at", metavar="TIME", help="when the files were taken (default: now)")
    parser.add_argument("--allow-future", action="store_true", help="accept an --at more than a day ahead")
    parser.add_argument(
        "--complete",
        action="store_true",
        help="the files hold every namespace, so stored objects of their kinds that they lack are gone",
    )
    add_server_flags(parser, is_required=False)
    parser.add_argument("--format", choices=["text", "json"], default="text")


def run(args: argparse.Namespace) -> None:
    if args.server is None and (args.token_file or args.allow_http):
        raise UsageError("--token-file and --allow-http need --server")
    if args.server is not None and args.allow_future:
        raise UsageError("--allow-future works only on the server itself")
    dump, pods, rows_written, warnings = (_store if args.server is None else _send)(args)
    for warning in warnings:
        warn(warning)
    if args.format == "text":
        _print_summary(args.cluster, dump, rows_written)
        return
    print_json(
        {
            "cluster": args.cluster,
            "at": format_time(dump.snapshot.at),
            "pods": pods,
            "rows_written": rows_written,
            "read": dump.read,
            "node_reports": len(dump.snapshot.node_reports),
            "skipped": dump.skipped,
            "duplicates": dump.duplicates,
            "malformed": dump.malformed,
            "files_read": dump.files_read,
            "files_skipped": dump.files_skipped,
        }
    )


def _store(args: argparse.Namespace) -> _Imported:
    startup.ready()
    from capacity.collection.imports import check_import_time, import_warnings, store_import
    from capacity.history.models import Cluster

    known = Cluster.objects.filter(name=args.cluster)
    if (at := _chosen_time(args.at)) is not None:
        remedy = "Correct --at, or add --allow-future."
        check_import_time(at, known.first(), allow_future=args.allow_future, remedy=remedy)
    with progress(f"Importing into {args.cluster}"):
        dump = read_dump(args.paths, complete=args.complete, at=0)
        dump.snapshot.at = int(time.time()) if at is None else at
        recorded = store_import(args.cluster, dump.snapshot, is_now=at is None, read=dump.read)
    warnings = import_warnings(known.get(), dump.snapshot, recorded)
    return _Imported(dump, recorded.pods, recorded.rows_written, warnings)


def _send(args: argparse.Namespace) -> _Imported:
    server = server_from_flags(args)
    settings = server.settings()
    at = _chosen_time(args.at, ZoneInfo(settings.time_zone))
    keys = adopt_annotations(settings)
    with progress(f"Importing into {args.cluster}"):
        dump = read_dump(args.paths, complete=args.complete, at=0)
        if at is None:
            # History counts whole seconds, and the last import may have this one.
            time.sleep(1 - time.time() % 1)
        dump.snapshot.at = int(time.time()) + server.clock_offset if at is None else at
        receipt = _deliver(server, dump_message(Message(snapshot=dump.snapshot, annotation_keys=keys)))
    return _Imported(dump, receipt.pods, receipt.rows_written, receipt.warnings)


def _deliver(server: Server, body: bytes) -> Receipt:
    """Tries again if the server is busy or its answer is lost. It stores a repeated message only once."""
    for attempt in range(_TRIES - 1):
        try:
            return server.send(body)
        except (Rejected, Misconfigured):
            raise
        except NotDelivered:
            time.sleep(2**attempt)
    return server.send(body)


def _chosen_time(text: str | None, zone: ZoneInfo | None = None) -> int | None:
    try:
        return None if text is None else parse_time(text, zone)
    except TimeError as error:
        raise UsageError(f"--at: {error}") from None


def _print_summary(cluster_name: str, dump: Dump, rows_written: int) -> None:
    reports = len(dump.snapshot.node_reports)
    read = describe_counts(dump.read | ({"node report": reports} if reports else {}))
    print(f"{cluster_name} at {format_time(dump.snapshot.at)}: read {read}; {rows_written:,} rows written")
    if dump.skipped:
        say(f"Skipped objects of no use here: {describe_counts(dump.skipped)}")
    if dump.files_skipped:
        say(f"Skipped other files: {dump.files_skipped:,}")
    if dump.duplicates:
        say(f"Found again and counted once: {dump.duplicates:,}")
