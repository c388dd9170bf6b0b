"""What can go wrong between Ullage and an API server.

A message names the cause and the remedy. It never holds a credential or a body of unknown origin.
"""

from capacity.errors import UllageError


class KubeError(UllageError):
    """A cluster could not be read."""


class ConfigError(KubeError):
    """The kubeconfig, or the pod's service account, cannot be used."""


class CredentialsError(KubeError):
    """No credentials could be had, or the server rejected them."""


class WrongCluster(KubeError):
    """The server is not the cluster whose history is stored."""


class Unavailable(KubeError):
    """A fault that may pass: no connection, a cut reply, throttling or a server error."""

    def __init__(self, message: str, *, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class Stalled(Unavailable):
    """The server took a request and then went silent or crawled."""


class OutOfTime(KubeError):
    """The time allowed for all requests together has passed."""


class Refused(KubeError):
    """The server understood a request and declined it."""


class Forbidden(Refused):
    """HTTP 403."""


class NotFound(Refused):
    """HTTP 404."""


class Expired(Refused):
    """HTTP 410: the server no longer holds the state that was asked for."""

    def __init__(self, message: str, *, floor: int | None = None) -> None:
        super().__init__(message)
        self.floor = floor  # the oldest resourceVersion that it can replay from, if it said
