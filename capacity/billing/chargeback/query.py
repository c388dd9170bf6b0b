"""The parameters of a cost query."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from capacity.accounting.objects import ANNOTATION_PREFIX
from capacity.errors import UllageError
from capacity.kube.decode.annotations import listed_keys, unlisted_message

Step = Literal["", "day", "month"]
IdleMode = Literal["separate", "share"]

# Keys that the daily summaries can answer, and keys that need the pods' spans.
ACCOUNT_KEYS = ("cluster", "namespace", "team", "cost-center")
POD_KEYS = ("workload", "pod", "uid", "container", "node")  # in the order in which cents are handed down
LABEL_PREFIX = "label:"
_MOST_KEYS = 16


class CostQueryError(UllageError):
    """The query is invalid, or names a cluster that does not exist."""


def is_label(key: str) -> bool:
    """Returns whether a key names a label or an annotation."""
    return key.startswith((LABEL_PREFIX, ANNOTATION_PREFIX))


def check_keys(keys: tuple[str, ...]) -> None:
    for key in keys:
        names_label = key.startswith(LABEL_PREFIX) and key != LABEL_PREFIX
        if key.startswith(ANNOTATION_PREFIX):
            if (annotation := key.removeprefix(ANNOTATION_PREFIX)) not in listed_keys():
                raise CostQueryError(unlisted_message(annotation))
        elif not names_label and key not in (*ACCOUNT_KEYS, *POD_KEYS):
            choices = ", ".join((*ACCOUNT_KEYS, *POD_KEYS))
            raise CostQueryError(
                f"{key!r} is not a key. Choose from {choices}, label:KEY and annotation:KEY."
            )
    if len(set(keys)) < len(keys) or len(keys) > _MOST_KEYS:
        raise CostQueryError(f"Give each key once, and at most {_MOST_KEYS} keys.")


@dataclass(frozen=True, kw_only=True)
class CostQuery:
    start: int  # epoch seconds; included
    end: int  # excluded
    group_by: tuple[str, ...] = ("namespace",)
    step: Step = ""  # a line for each day or month of the reporting zone, else one for the period
    idle: IdleMode = "separate"
    idle_by_node: bool = False  # share idle within each node, not each cluster
    # Keeps only the cost whose key has this value, such as {"namespace": "shop"}. Any key of `group_by`
    # will do, whether or not it is grouped by. Any key but `cluster` drops the cluster's own lines.
    where: dict[str, str] = field(default_factory=dict)
    detail: bool = False  # fill in each line's `charges`
    daily: bool = False  # also divide each account's cents among its days, for a chart

    def __post_init__(self) -> None:
        if self.end <= self.start:
            raise CostQueryError("The period is empty: its end, which is excluded, must be after its start.")
        check_keys(self.group_by)
        check_keys(tuple(self.where))

    @property
    def needs_namespaces(self) -> bool:
        return "namespace" in (*self.group_by, *self.where)

    @property
    def is_by_account(self) -> bool:
        """Returns whether the lines are sums of whole accounts, with no need for their days or pods."""
        return not self.pod_keys and self.step != "day"

    @cached_property
    def pod_keys(self) -> tuple[str, ...]:
        """Returns the keys by which a namespace's cents are divided, from coarsest to finest.

        A pod comes below its workload even where workloads are not shown, so that it has the same cents
        in every view, and a workload's pods add up to it.
        """
        wanted = {*self.group_by, *self.where}
        if "uid" in wanted:
            wanted.add("pod")
        if "pod" in wanted:
            wanted.add("workload")
        labels = sorted(key for key in wanted if is_label(key))
        return (*(key for key in POD_KEYS if key in wanted), *labels)
