"""The flags that name a server, shared by `push` and `import`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from capacity.push.server import Server


def add_server_flags(parser: ArgumentParser, *, is_required: bool) -> None:
    parser.add_argument(
        "--server", metavar="URL", required=is_required, help="send to this Ullage, with $ULLAGE_TOKEN"
    )
    parser.add_argument("--token-file", type=Path, metavar="FILE", help="read the token from here instead")
    parser.add_argument("--allow-http", action="store_true", help="accept a --server without TLS")


def server_from_flags(args: Namespace) -> Server:
    return Server(args.server, args.cluster, token_file=args.token_file, allow_http=args.allow_http)
