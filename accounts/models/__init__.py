"""Stored accounts. A cluster appears here as a plain id, so renaming it keeps every grant."""

from accounts.models.audit import AuditEntry
from accounts.models.credentials import LoginLink, SignInAttempts, Token
from accounts.models.people import GroupMapping, Role, Team, TeamGrant, User

__all__ = [
    "AuditEntry",
    "GroupMapping",
    "LoginLink",
    "Role",
    "SignInAttempts",
    "Team",
    "TeamGrant",
    "Token",
    "User",
]
