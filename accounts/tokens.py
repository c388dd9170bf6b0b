"""Creates, checks and revokes API tokens."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta

from django.db import OperationalError, connection, transaction
from django.db.models import QuerySet
from django.utils import timezone

from accounts import audit, keys
from accounts.access import roles_within, viewer_of_user
from accounts.errors import AccountError, validating
from accounts.models import Team, Token, User
from accounts.models.credentials import SENDING_ROLES, TokenRole
from accounts.models.people import validate_namespace
from accounts.sqlite import busy_timeout
from accounts.sso.refresh import groups_are_current
from accounts.viewer import Viewer

PREFIX = "ull_"
DEFAULT_DAYS = 365
MAX_DAYS = 3650
EXPIRY_NOTICE_DAYS = 14
# Thousands of agents may share one token; noting each use would make every request a write.
LAST_USE_RESOLUTION = timedelta(minutes=1)


class TokenRefused(AccountError):
    pass


@transaction.atomic
def create_token(
    actor: Viewer,
    *,
    name: str,
    role: str,
    owner: User | None = None,
    team: Team | None = None,
    cluster_id: int | None = None,
    namespaces: Sequence[str] = (),
    days: int = DEFAULT_DAYS,
) -> tuple[Token, str]:
    """Creates a token, and returns it with its secret, which is not stored and cannot be shown again."""
    if not 1 <= days <= MAX_DAYS:
        raise AccountError(f"A token lasts from 1 to {MAX_DAYS} days, not {days}.", "days")
    secret = keys.generate(PREFIX)
    token = Token(
        name=name.strip(),
        role=role,
        digest=keys.digest(secret),
        hint=secret[: len(PREFIX) + 6],
        owner=owner,
        team=team,
        cluster_id=cluster_id,
        namespaces=sorted(set(namespaces)),
        created_by=actor.name,
        expires_at=timezone.now() + timedelta(days=days),
    )
    _check_values(token)
    _check_scope(token)
    token.save()
    details = {
        "role": role,
        "owner": owner and owner.username,
        "team": team and team.name,
        "cluster_id": cluster_id,
        "namespaces": token.namespaces,
        "expires_at": token.expires_at,
    }
    audit.record(actor, "token.create", token, {key: value for key, value in details.items() if value})
    return token, secret


def _check_values(token: Token) -> None:
    if not 1 <= len(token.name) <= 100 or not token.name.isprintable():
        raise AccountError(
            "Give the token a name of up to 100 printable characters that says what uses it.", "name"
        )
    if token.role not in TokenRole.values:
        raise AccountError(
            f"{token.role!r} is not a role. Choose from {', '.join(TokenRole.values)}.", "role"
        )
    with validating("namespaces"):
        for namespace in token.namespaces:
            validate_namespace(namespace)


def _check_scope(token: Token) -> None:
    if token.owner and token.team:
        raise AccountError("A token belongs to a user or to a team, not to both.")
    if token.role in SENDING_ROLES:
        if token.cluster_id is None or token.namespaces or token.team or token.owner:
            raise AccountError(
                f"A token of the {token.role} role needs a cluster, and takes no namespace, team or owner."
            )
    elif token.role == "admin" and (token.cluster_id is not None or token.namespaces or token.team):
        raise AccountError(
            "An administrator's token can create other tokens, so a narrower scope would not hold. "
            "Leave out the cluster, namespaces and team, or choose the viewer role."
        )
    elif token.owner and token.role not in roles_within(viewer_of_user(token.owner).role):
        raise AccountError(f"{token.owner} lacks the {token.role} role, so their token cannot have it.")


def authenticate(secret: str) -> Token:
    """Returns the token for a secret, in one indexed read, or raises `TokenRefused`."""
    try:
        token = Token.objects.get(digest=keys.digest(secret))
    except Token.DoesNotExist:
        raise TokenRefused("This token is not known. Create one with `ullage token create`.") from None
    if token.state == "suspended":
        raise TokenRefused("This token's owner is disabled. Ask an administrator.")
    if token.state != "active":
        raise TokenRefused(f"This token is {token.state}. Create another with `ullage token create`.")
    if token.owner and not groups_are_current(token.owner):
        raise TokenRefused(
            "The identity provider has not confirmed this token's owner lately. "
            "It works again once they sign in; an unattended job should use a service token."
        )
    now = timezone.now()
    if token.last_used_at is None or now - token.last_used_at >= LAST_USE_RESOLUTION:
        with _unless_busy():
            Token.objects.filter(pk=token.pk).update(last_used_at=now)
    return token


@contextmanager
def _unless_busy() -> Iterator[None]:
    """Skips a write if SQLite is busy, so that a read never waits for a snapshot to record a token's use."""
    if connection.vendor != "sqlite":
        yield
        return
    with busy_timeout(50), suppress(OperationalError):
        yield


@transaction.atomic
def revoke_token(actor: Viewer, token: Token) -> None:
    if token.revoked_at is None:
        token.revoked_at = timezone.now()
        token.save(update_fields=["revoked_at"])
        audit.record(actor, "token.revoke", token)


def revoke_tokens(actor: Viewer, tokens: QuerySet[Token]) -> None:
    """Revokes the tokens of a user, team or cluster that is being deleted, so that each is audited."""
    for token in tokens:
        revoke_token(actor, token)


def expiring(tokens: QuerySet[Token], days: float = EXPIRY_NOTICE_DAYS) -> QuerySet[Token]:
    """Returns those of `tokens` that work now and expire within `days`, soonest first."""
    now = timezone.now()
    soon = tokens.filter(revoked_at=None, expires_at__gt=now, expires_at__lte=now + timedelta(days=days))
    return soon.exclude(owner__is_active=False).order_by("expires_at")


def tokens_of(viewer: Viewer, user: User | None, token: Token | None = None) -> QuerySet[Token]:
    """Returns the tokens that the caller may list: all for an administrator or auditor, else its own."""
    tokens = Token.objects.select_related("owner", "team")
    if viewer.can_audit:
        return tokens
    if token:
        return tokens.filter(pk=token.pk)
    return tokens.filter(owner=user) if user else tokens.none()
