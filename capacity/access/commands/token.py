"""`ullage token`."""

from argparse import ArgumentParser, Namespace

from django.db import transaction

from accounts import teams, tokens
from accounts.errors import AccountError
from accounts.models import Token
from accounts.models.credentials import SENDING_ROLES, TokenRole
from accounts.viewer import OPERATOR
from capacity.cli.output import print_json, print_table, say
from capacity.history.models import Cluster
from capacity.history.times import format_time
from capacity.operations.services.pushed_clusters import add_pushed_cluster
from capacity.reporting.scope import cluster_names


def configure(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, metavar="ACTION")

    create = actions.add_parser("create", help="print a new service token, once")
    create.add_argument("--name", required=True, help="what will use it")
    create.add_argument("--role", required=True, choices=TokenRole.values)
    create.add_argument("--cluster", help="only this cluster; an agent's or collector's token needs one")
    create.add_argument(
        "--namespace", action="append", default=[], help="only this namespace; may be repeated"
    )
    create.add_argument("--team", help="only what this team sees")
    create.add_argument(
        "--days", type=int, default=tokens.DEFAULT_DAYS, help="its life (default: %(default)s)"
    )
    create.set_defaults(act=_create)

    listing = actions.add_parser("list", help="show every token, and when it was last used")
    listing.add_argument("--format", choices=("table", "json"), default="table")
    listing.set_defaults(act=_list)

    revoke = actions.add_parser("revoke", help="stop a token at once")
    revoke.add_argument("token", metavar="TOKEN", help="its id, its name or its first characters, as listed")
    revoke.set_defaults(act=_revoke)


def run(args: Namespace) -> None:
    args.act(args)


@transaction.atomic
def _create(args: Namespace) -> None:
    is_new = args.role == "collector" and args.cluster is not None and _add_if_new(args.cluster)
    _, secret = tokens.create_token(
        OPERATOR,
        name=args.name,
        role=args.role,
        team=None if args.team is None else teams.team_named(args.team),
        cluster_id=_cluster_id(args.cluster, is_needed=args.role in SENDING_ROLES),
        namespaces=args.namespace,
        days=args.days,
    )
    if is_new:
        say(f"Cluster {args.cluster} is added, and waits for `ullage push` or `ullage import --server`.")
    print(secret)


def _add_if_new(name: str) -> bool:
    """A removed cluster counts as new, since it would otherwise refuse all that the token sends."""
    if is_new := not Cluster.objects.filter(name=name).exclude(state=Cluster.State.REMOVED).exists():
        add_pushed_cluster(OPERATOR, name)
    return is_new


def _cluster_id(name: str | None, *, is_needed: bool) -> int | None:
    ids = {known: pk for pk, known in cluster_names(OPERATOR).items()}
    if name is None and not is_needed:
        return None
    if name is None and len(ids) == 1:
        return next(iter(ids.values()))
    if name not in ids:
        problem = "This role needs --cluster." if name is None else f"There is no cluster {name!r}."
        remedy = f"Choose from {', '.join(ids)}." if ids else "Add it first, with `ullage cluster add`."
        raise AccountError(f"{problem} {remedy}")
    return ids[name]


def _list(args: Namespace) -> None:
    clusters = cluster_names(OPERATOR)
    rows = [
        {
            "id": token.pk,
            "name": token.name,
            "hint": token.hint,
            "role": token.role,
            "owner": token.owner.username if token.owner else None,
            "team": token.team.name if token.team else None,
            "cluster": clusters.get(token.cluster_id, "(unknown)") if token.cluster_id else None,
            "namespaces": token.namespaces,
            "state": token.state,
            "expires_at": format_time(int(token.expires_at.timestamp())),
            "last_used_at": token.last_used_at and format_time(int(token.last_used_at.timestamp())),
        }
        for token in tokens.tokens_of(OPERATOR, None).order_by("id")
    ]
    if args.format == "json":
        print_json(rows)
    elif rows:
        cells = [[" ".join(v) if isinstance(v, list) else str(v or "") for v in row.values()] for row in rows]
        print_table([key.replace("_", " ").capitalize() for key in rows[0]], cells)
    else:
        say("There are no tokens. `ullage token create` makes one.")


def _revoke(args: Namespace) -> None:
    def matches(token: Token) -> bool:
        return args.token in (str(token.pk), token.name) or args.token.startswith(token.hint)

    # The argument is never echoed: it may be the token itself.
    found = list(filter(matches, Token.objects.filter(revoked_at=None)))
    if not found:
        raise AccountError("That matches no token that is still to revoke. `ullage token list` shows them.")
    if len(found) > 1:
        raise AccountError(
            f"That matches several tokens: {', '.join(map(str, found))}. Name one by its hint."
        )
    tokens.revoke_token(OPERATOR, found[0])
    say(f"Revoked {found[0]}.")
