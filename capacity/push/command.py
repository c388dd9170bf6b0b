"""`ullage push`."""

import logging
import os
import signal
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from threading import Event
from urllib.parse import quote

import platformdirs

from capacity.accounting.quantity import QuantityError, parse_scaled
from capacity.cli.output import UsageError, print_json, progress, warn
from capacity.errors import UllageError
from capacity.kube.live import discover
from capacity.push.delivery import Delivery
from capacity.push.disk_queue import DiskQueue
from capacity.push.flags import add_server_flags, server_from_flags
from capacity.push.loop import Pusher
from capacity.push.reading import ClusterReader


def configure(parser: ArgumentParser) -> None:
    add_server_flags(parser, is_required=True)
    parser.add_argument("--cluster", metavar="NAME", required=True, help="its name on the server")
    parser.add_argument("--kubeconfig", metavar="FILE", help="default: as kubectl finds it")
    parser.add_argument("--context", help="default: the kubeconfig's current one")
    parser.add_argument(
        "--namespace", action="append", default=[], help="read only this namespace; may be repeated"
    )
    parser.add_argument("--socket", default="", help="a kubelet's PodResources socket, to read directly")
    parser.add_argument("--node", default="", help="the name of the node that --socket belongs to")
    parser.add_argument("--once", action="store_true", help="send what is queued and one snapshot, and exit")
    parser.add_argument(
        "--interval",
        type=_interval,
        default=os.getenv("ULLAGE_SNAPSHOT_INTERVAL") or None,
        metavar="SECONDS",
        help="between snapshots (default: $ULLAGE_SNAPSHOT_INTERVAL, or else the server's)",
    )
    parser.add_argument("--queue", type=Path, metavar="FILE", help="default: in the data folder")
    parser.add_argument(
        "--queue-size", type=_size, default="256Mi", metavar="SIZE", help="its limit (default: %(default)s)"
    )
    parser.add_argument("--format", choices=["text", "json"], default="text", help="of the result of --once")


def run(args: Namespace) -> None:
    if bool(args.socket) != bool(args.node):
        raise UsageError("--socket and --node go together")
    server = server_from_flags(args)
    if (connection := discover(args.kubeconfig, args.context)) is None:
        raise UllageError(
            "No cluster was found in KUBECONFIG, ~/.kube/config or a pod's service account. "
            "Give --kubeconfig."
        )
    with closing(DiskQueue(args.queue or _default_queue(args.cluster), max_bytes=args.queue_size)) as queue:
        reader = ClusterReader(queue, connection, sorted(set(args.namespace)), args.socket, args.node)
        pusher = Pusher(reader, Delivery(queue, server), interval=args.interval)
        if args.once:
            _push_once(pusher, args)
            return
        logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
        stop = Event()
        # As a container's first process it would otherwise ignore SIGTERM.
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: stop.set())
        pusher.run(stop)
        logging.disable()  # the threads that are left would only report that the queue is closed


def _push_once(pusher: Pusher, args: Namespace) -> None:
    with progress(f"Pushing {args.cluster}"):
        snapshot, receipt = pusher.push_once()
    for notice in snapshot.notices:
        warn(notice.message)
    summary = {
        "cluster": args.cluster,
        "at": f"{datetime.fromtimestamp(snapshot.at, UTC):%Y-%m-%dT%H:%M:%SZ}",
        "mode": snapshot.mode,
        "coverage": snapshot.coverage,
        "pods": receipt.pods,
        "rows_written": receipt.rows_written,
    }
    if args.format == "json":
        print_json(summary)
    else:
        print("{cluster} at {at}: {pods} pods by {mode}, {rows_written} rows written".format(**summary))


def _default_queue(cluster: str) -> Path:
    folder = os.getenv("ULLAGE_DATA_DIR", "").strip() or platformdirs.user_data_dir("ullage")
    return Path(folder).expanduser() / "push" / f"{quote(cluster, safe='')}.sqlite3"


def _interval(text: str) -> int:
    if not (text.isdecimal() and 1 <= int(text) <= 86_400):
        raise ArgumentTypeError("give whole seconds from 1 to 86400")
    return int(text)


def _size(text: str) -> int:
    try:
        size = parse_scaled(text, 0)
    except QuantityError:
        size = 0
    if size < 1024:
        raise ArgumentTypeError("give a quantity of at least 1Ki, such as 256Mi or 1Gi")
    return size
