"""The `ullage` command. A module is imported only when it is run, so that the agent loads no Django."""

from collections.abc import Sequence

from capacity.cli.dispatch import Command, dispatch

COMMANDS = [
    Command("serve", "site.commands.serve", "Serve the pages and the API, and collect.", database=False),
    Command("cluster", "operations.commands.cluster", "Add, list, change or remove clusters."),
    Command(
        "snapshot", "collection.commands.snapshot", "Take one snapshot now, adding the cluster if it is new."
    ),
    Command(
        "import",
        "collection.commands.import_",
        "Store kubectl output or a must-gather as a snapshot.",
        database=False,
    ),
    Command("push", "push.command", "Send a cluster's snapshots to a server.", database=False),
    Command("backfill", "collection.commands.backfill", "Rebuild the past and outages from Prometheus."),
    Command("report", "site.commands.report", "Print a report, such as quotas or chargeback."),
    Command(
        "plan", "planners.commands.plan", "Answer a what-if question. No cluster is changed.", database=False
    ),
    Command("rates", "billing.commands.rates", "Import or list prices."),
    Command("prices", "billing.list_prices.command", "Import or fetch a cloud's public list prices."),
    Command("owners", "billing.commands.owners", "Import or list who pays for each namespace."),
    Command("bills", "billing.commands.bills", "Import cloud bills, once or on a schedule."),
    Command("statement", "billing.commands.statement", "Close a month, and read or send its statement."),
    Command("user", "access.commands.user", "Add, list, change and remove users."),
    Command("token", "access.commands.token", "Manage API tokens.", follows_demo=True),
    Command("login-link", "access.commands.login_link", "Print a sign-in link.", follows_demo=True),
    Command("agent", "agent.command", "Report this node's pinned CPUs and devices.", database=False),
    Command("collect", "collection.commands.collect", "Take snapshots on a schedule, without serving."),
    Command("worker", "site.commands.worker", "Run a Celery worker that takes snapshots."),
    Command("beat", "site.commands.beat", "Run Celery beat, which schedules the workers."),
    Command("doctor", "operations.commands.doctor", "Check the installation.", database=False),
    Command("migrate", "operations.commands.migrate", "Upgrade the database.", database=False),
    Command("backup", "operations.commands.backup", "Write all data to one file. Ullage may keep running."),
    Command("restore", "operations.commands.restore", "Restore a backup.", database=False),
    Command("expire", "collection.commands.expire", "Drop old history. Daily summaries and statements stay."),
]


def main(argv: Sequence[str] | None = None) -> int:
    return dispatch(COMMANDS, argv)
