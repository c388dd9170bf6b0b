import argparse

import msgspec
from django.db import transaction

from accounts import audit
from accounts.viewer import OPERATOR
from capacity.cli.output import UsageError, print_json, print_table, say
from capacity.history.lease import LEASE_SECONDS
from capacity.history.models import Cluster
from capacity.history.times import TimeError, format_time, parse_time
from capacity.operations.commands.prometheus_flags import (
    add_prometheus_flags,
    names_a_prometheus,
    prometheus_from_flags,
)
from capacity.operations.commands.source_flags import (
    HOW_TO_CONNECT,
    add_source_flags,
    check_source_flags,
    find_source,
    names_a_source,
)
from capacity.operations.services import clusters
from capacity.operations.services.cluster_actions import OUTCOMES, change_cluster, rename_cluster
from capacity.operations.services.drop_history import drop_history, preview_drop
from capacity.operations.services.prometheus import check_prometheus, remove_prometheus, set_prometheus
from capacity.operations.services.pushed_clusters import add_pushed_cluster


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    add = actions.add_parser("add", help="Pin a kubeconfig context under a short name.")
    add.add_argument("name")
    add_source_flags(add)
    add.add_argument("--push", action="store_true", help="it sends its own snapshots, with `ullage push`")
    add.add_argument("--replace", action="store_true", help="change the source of a cluster that has one")
    actions.add_parser("list", help="Show them all.").add_argument("--format", choices=["table", "json"])
    rename = actions.add_parser("rename", help="Give it another name.")
    rename.add_argument("name")
    rename.add_argument("new_name")
    drop = actions.add_parser("drop-history", help="Delete its snapshots after a time, to undo an import.")
    drop.add_argument("name")
    drop.add_argument("--after", metavar="TIME", required=True, help="snapshots up to this time stay")
    drop.add_argument("--dry-run", action="store_true", help="only say what would go")
    prometheus = actions.add_parser("prometheus", help="Show, set or remove the Prometheus that it uses.")
    prometheus.add_argument("name")
    add_prometheus_flags(prometheus)
    prometheus.add_argument("--remove", action="store_true", help="measure use with metrics.k8s.io again")
    for action, outcome in OUTCOMES.items():
        actions.add_parser(action, help=f"The cluster {outcome}.").add_argument("name")


def run(args: argparse.Namespace) -> None:
    if args.action == "list":
        _list(args.format)
        return
    if args.action == "drop-history":
        _drop_history(args)
    elif args.action == "prometheus":
        _prometheus(args)
    elif args.action == "add" and args.push:
        if names_a_source(args):
            raise UsageError("--push takes no source: give those flags to `ullage push`")
        add_pushed_cluster(OPERATOR, args.name, replace=args.replace)
        say(
            f"Cluster {args.name} is added. `ullage push` needs a token for it: "
            f"`ullage token create --name {args.name} --role collector --cluster {args.name}`."
        )
    elif args.action == "add":
        with transaction.atomic():
            audit.record(OPERATOR, "cluster.add", args.name, {"context": _add(args).context})
        say(f"Cluster {args.name} is added; `ullage serve` collects it.")
    elif args.action == "rename":
        rename_cluster(OPERATOR, clusters.cluster_get(args.name), args.new_name)
        say(f"Cluster {args.name} is now {args.new_name}.")
    else:
        change_cluster(OPERATOR, clusters.cluster_get(args.name), args.action)
        say(f"Cluster {args.name} {OUTCOMES[args.action]}.")


def _add(args: argparse.Namespace) -> Cluster:
    check_source_flags(args)
    known, source = find_source(args, args.name, may_replace=args.replace)
    if source is None:
        raise clusters.ClusterError(HOW_TO_CONNECT)
    if args.replace:
        source = clusters.ClusterSource(
            source.connection, args.namespace, source.socket if args.socket else "", args.node or ""
        )
    elif known and clusters.is_connected(known) and clusters.ClusterSource.of(known) != source:
        raise clusters.ClusterError(
            f"There is already a cluster named {args.name!r}. Choose another name, or add --replace."
        )
    cluster, _ = clusters.cluster_get_or_create(args.name)
    clusters.cluster_connect(cluster, source)
    return cluster


def _prometheus(args: argparse.Namespace) -> None:
    cluster = clusters.cluster_get(args.name)
    if args.remove:
        if names_a_prometheus(args):
            raise UsageError("--remove takes no other flag")
        remove_prometheus(OPERATOR, cluster)
        say(f"Cluster {cluster.name} has no Prometheus now. What was read from it stays.")
        return
    settings = prometheus_from_flags(args, cluster)
    if names_a_prometheus(args):
        say(check_prometheus(settings))
        set_prometheus(OPERATOR, cluster, settings)
    print_json(msgspec.to_builtins(settings))


def _drop_history(args: argparse.Namespace) -> None:
    try:
        after = parse_time(args.after)
    except TimeError as error:
        raise UsageError(f"--after: {error}") from None
    cluster = clusters.cluster_get(args.name)
    if args.dry_run:
        drop = preview_drop(cluster, after)
    else:
        drop = drop_history(OPERATOR, cluster, after, wait=3 * LEASE_SECONDS)
    print(f"{cluster.name}: {'a dry run, so nothing was' if args.dry_run else 'the history was'} dropped")
    print(f"  Last snapshot before: {format_time(drop.until)}")
    print(f"  Last snapshot after:  {'none' if drop.keep_until is None else format_time(drop.keep_until)}")
    print(f"  Snapshots:            {drop.snapshots:,}")
    print(f"  Pod records:          {drop.pod_records:,}")
    print(f"  Other records:        {drop.other_records:,}")
    print(f"  Days of measured use: {drop.usage_days:,}")
    print(f"  Current again:        {drop.reopened_records:,} that later snapshots had ended")


def _list(format_: str | None) -> None:
    rows = [
        {
            "name": cluster.name,
            "state": cluster.state,
            "pushed": cluster.is_pushed,
            "context": cluster.context or None,
            "kubeconfig": cluster.kubeconfig or None,
            "version": cluster.version or None,
            "last_snapshot": format_time(cluster.last_snapshot) if cluster.last_snapshot else None,
            "last_error": cluster.last_error or None,
        }
        for cluster in Cluster.objects.all()
    ]
    if format_ == "json":
        print_json(rows)
    elif rows:
        print_table(
            list(rows[0]), [list((row | {"pushed": "yes" * bool(row["pushed"])}).values()) for row in rows]
        )
    else:
        say("No cluster yet. Add one with `ullage cluster add NAME --kubeconfig FILE`.")
