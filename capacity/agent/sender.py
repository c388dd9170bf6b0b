"""Posts node reports to an Ullage server."""

from pathlib import Path

from capacity.accounting.node_report import NodeReport
from capacity.agent.client import ServerClient
from capacity.kube.podresources.report_format import dump_report

ROUTE = "/api/v1/node-reports/"
TIMEOUT = 15


class Sender(ServerClient):
    def __init__(self, server: str, *, token_file: Path | None = None, cluster: str = "") -> None:
        super().__init__(server, token_file=token_file, role="agent", subject="report")
        self._query = {"cluster": cluster} if cluster else {}

    def send(self, report: NodeReport) -> None:
        self.request(ROUTE, self._query, dump_report(report), expect=204, timeout=TIMEOUT)
