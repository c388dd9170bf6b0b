import argparse
import fcntl
import os
import re
import sys
from contextlib import suppress
from typing import IO

from capacity.cli import startup
from capacity.cli.output import UsageError, progress, say, warn
from capacity.errors import UllageError
from capacity.operations.commands.source_flags import (
    HOW_TO_CONNECT,
    add_source_flags,
    check_source_flags,
    find_source,
    names_a_source,
)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--demo", action="store_true", help="show a generated cluster, apart from real data")
    parser.add_argument("--cluster", metavar="NAME", help="the cluster's name; default: from its context")
    add_source_flags(parser)
    parser.add_argument(
        "--bind", type=_address, default="127.0.0.1:8000", metavar="HOST:PORT", help="default: %(default)s"
    )
    parser.add_argument("--no-collect", action="store_true", help="take no snapshots")


def run(args: argparse.Namespace) -> None:
    check_source_flags(args)
    if args.demo:
        if names_a_source(args) or args.cluster:
            raise UsageError("--demo reads no cluster, so it takes none of the flags that name one")
        os.environ["ULLAGE_DEMO"] = "1"
    startup.setup()
    from django.conf import settings

    from accounts.bootstrap import ensure_administrator
    from capacity.site.server import listen, run_server

    listener = listen(*args.bind)
    origin = _origin(*listener.getsockname()[:2])
    with _claim_data_folder(is_demo=settings.ULLAGE_DEMO):
        with progress("Preparing the database"):
            startup.ready(may_upgrade=True)
            ensure_administrator()
        if settings.ULLAGE_DEMO:
            from capacity.demo.load import load_demo

            with progress("Generating the demo"):
                load_demo()
        else:
            _register(args)
        collect = not (args.no_collect or settings.ULLAGE_REDIS_URL)
        run_server(listener, collect=collect, when_ready=lambda: _announce(origin))


def _address(text: str) -> tuple[str, int]:
    match = re.fullmatch(r"\[?(.*?)\]?:([0-9]{1,5})", text)
    if match is None or int(match[2]) > 65535:
        raise argparse.ArgumentTypeError("write HOST:PORT, such as 127.0.0.1:8000")
    return match[1] or "127.0.0.1", int(match[2])


def _origin(host: str, port: int) -> str:
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _claim_data_folder(*, is_demo: bool) -> IO[str]:
    """Locks the data folder as being served. The demo locks its own exclusively, and empties it."""
    from django.conf import settings

    from capacity.environment import data_dir

    if not settings.ULLAGE_EMBEDDED:
        return open(os.devnull)
    file = (data_dir() / startup.SERVING_LOCK).open("w")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB if is_demo else fcntl.LOCK_SH)
    except BlockingIOError:
        raise UllageError("A demo is already running. Stop it, or set another ULLAGE_DATA_DIR.") from None
    if is_demo:
        for path in data_dir().glob("ullage.sqlite3*"):
            path.unlink()
    return file


def _register(args: argparse.Namespace) -> None:
    """Adds the cluster that the flags name. Without flags, only the first run adds kubectl's context."""
    from accounts.viewer import OPERATOR
    from capacity.history.models import Cluster
    from capacity.operations.services import clusters
    from capacity.operations.services.cluster_actions import connect_cluster

    is_asked = names_a_source(args) or bool(args.cluster)
    if is_asked or not (args.no_collect or Cluster.objects.exists()):
        try:
            cluster, source = find_source(args, args.cluster)
        except UllageError as error:
            # The flags may be older than the change to pushing, which must not keep the server down.
            is_asked &= not isinstance(error, clusters.ClusterIsPushed)
            if is_asked:
                raise
            warn(str(error))
            cluster, source = None, None
        if source is None and is_asked:
            raise UllageError(HOW_TO_CONNECT)
        if source is not None:
            name = args.cluster or (cluster.name if cluster else clusters.name_for(source.connection))
            connect_cluster(OPERATOR, name, source)
    known = [f"{each.name} ({each.state})" for each in Cluster.objects.exclude(state=Cluster.State.REMOVED)]
    say(f"Clusters: {', '.join(known)}" if known else HOW_TO_CONNECT)


def _announce(origin: str) -> None:
    from django.conf import settings
    from django.core.exceptions import ImproperlyConfigured
    from django.db import connections

    from accounts import links, users
    from accounts.bootstrap import ensure_administrator
    from accounts.viewer import OPERATOR
    from capacity.environment import data_dir

    # For `login-link`, which falls back to the default address.
    with suppress(OSError, ImproperlyConfigured):
        (data_dir() / "address").write_text(origin)
    what = "a demo with generated data" if settings.ULLAGE_DEMO else "the dashboard"
    say(f"Ullage is serving {what} at {links.absolute(settings.LOGIN_REDIRECT_URL, origin)}")
    # Only on a terminal: a link in a log would let the log's readers in.
    if sys.stderr.isatty():
        link = links.absolute(users.issue_login_link(OPERATOR, ensure_administrator()), origin)
        say(f"Sign in with this link, once: {link}")
    else:
        say("To sign in, run `ullage login-link` on this machine and open the link that it prints.")
    connections.close_all()
