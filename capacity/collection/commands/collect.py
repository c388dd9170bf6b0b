import argparse
import os
import signal
import threading

from capacity.collection.scheduler import run_scheduler


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--parent", type=int, help=argparse.SUPPRESS)  # end when this process does
    parser.add_argument("--no-snapshots", action="store_true", help=argparse.SUPPRESS)  # beside Celery


def run(args: argparse.Namespace) -> None:
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    run_scheduler(
        lambda: not stop.is_set() and args.parent in (None, os.getppid()), snapshots=not args.no_snapshots
    )
