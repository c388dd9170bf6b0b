"""What can go wrong between a kubelet and a stored report."""

from capacity.errors import UllageError


class KubeletError(UllageError):
    """The kubelet's socket or checkpoint could not be read."""


class KubeletUnavailable(KubeletError):
    """The socket is there but gave no answer, which may pass by itself."""


class InvalidReport(UllageError):
    """A node report is not what `ullage agent` writes."""


class ReportTooLarge(InvalidReport):
    status = 413
