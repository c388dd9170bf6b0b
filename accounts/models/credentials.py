"""Tokens and sign-in links, of which only a digest is stored, and the count of failed sign-ins."""

from django.db import models
from django.utils import timezone

from accounts.models.people import Team, User


class TokenRole(models.TextChoices):
    VIEWER = "viewer", "Viewer"
    AUDITOR = "auditor", "Auditor"
    FINANCE = "finance", "Finance"
    ADMIN = "admin", "Administrator"
    AGENT = "agent", "Node agent"
    COLLECTOR = "collector", "Collector"


# These send data about one cluster, and read nothing.
SENDING_ROLES = (TokenRole.AGENT, TokenRole.COLLECTOR)


class Token(models.Model):
    name = models.CharField(max_length=100)
    role = models.CharField(max_length=16, choices=TokenRole)
    digest = models.CharField(max_length=64, unique=True)
    hint = models.CharField(max_length=12)  # the first characters, to tell tokens apart
    # A personal token never does more than its owner may at that moment. A service token has no owner.
    owner = models.ForeignKey(User, models.CASCADE, null=True, blank=True, related_name="tokens")
    # A service token with a team sees what that team's members see.
    team = models.ForeignKey(Team, models.CASCADE, null=True, blank=True, related_name="tokens")
    cluster_id = models.BigIntegerField(null=True, blank=True)
    namespaces = models.JSONField(default=list, blank=True)
    created_by = models.CharField(max_length=300)
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField()
    revoked_at = models.DateTimeField(null=True, blank=True)
    last_used_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return f"{self.name} ({self.hint})"

    @property
    def state(self) -> str:
        """Returns `active`, `expired`, `revoked`, or `suspended` while its owner is disabled."""
        if self.revoked_at:
            return "revoked"
        if self.expires_at <= timezone.now():
            return "expired"
        return "suspended" if self.owner and not self.owner.is_active else "active"


class LoginLink(models.Model):
    digest = models.CharField(max_length=64, unique=True)
    user = models.ForeignKey(User, models.CASCADE, related_name="login_links")
    expires_at = models.DateTimeField()


class SignInAttempts(models.Model):
    """Counts the failed sign-ins of one user name since its last success, even if no such user exists."""

    # Keyed by digest, because people type passwords into the name field.
    name_digest = models.CharField(max_length=64, unique=True)
    count = models.PositiveIntegerField(default=0)
    next_at = models.DateTimeField(db_index=True)
