"""Decides who pays for a namespace on a given day."""

from collections.abc import Mapping
from datetime import date
from fnmatch import fnmatchcase
from functools import cached_property

from capacity.pricing.teams import TeamDirectory
from capacity.pricing.terms import Ownership, Payer, Terms

NOBODY = Payer()


class Owners:
    """The ownership rules in force in one cluster on one day."""

    def __init__(self, terms: Terms, cluster: str, day: date) -> None:
        self._terms, self._cluster, self._day = terms, cluster, day

    def payer(self, namespace: str, labels: Mapping[str, str]) -> Payer:
        named = (self._terms.owners[place] for place in self._terms.owner_patterns.matching(namespace))
        rules = [rule for rule in named if rule.applies(self._cluster, self._day) and _fits(rule, labels)]
        if len(rules) > 1:
            rules.sort(key=lambda rule: (not is_pattern(rule.namespace), precedence(rule)), reverse=True)
        return self._payer_of(rules[0], labels) if rules else NOBODY

    def _payer_of(self, rule: Ownership, labels: Mapping[str, str]) -> Payer:
        cost_center = rule.payer.cost_center or labels.get(rule.cost_center_label, "")
        if rule.team_label and not rule.payer.team:
            team, team_id = self._teams.find(labels[rule.team_label])
        else:
            team, team_id = (
                rule.payer.team,
                rule.payer.team_id or self._terms.team_ids.get(rule.payer.team, 0),
            )
        return Payer(team, cost_center, team_id)

    @cached_property
    def _teams(self) -> TeamDirectory:
        return TeamDirectory(self._terms.team_ids, self._terms.former_team_ids)


def is_pattern(namespace: str) -> bool:
    return "*" in namespace or "?" in namespace


def _label_keys(rule: Ownership) -> list[str]:
    return [key for key in (rule.team_label, rule.cost_center_label) if key]


def matches(rule: Ownership, namespace: str, labels: Mapping[str, str]) -> bool:
    return fnmatchcase(namespace, rule.namespace) and _fits(rule, labels)


def _fits(rule: Ownership, labels: Mapping[str, str]) -> bool:
    return rule.labels.items() <= labels.items() and all(map(labels.get, _label_keys(rule)))


def precedence(rule: Ownership) -> tuple[int, int, int, bool, date, Payer]:
    literal = len(rule.namespace.replace("*", ""))
    # The payer comes last so that the order in which rules were entered never matters.
    return (
        len(rule.labels),
        len(_label_keys(rule)),
        literal,
        bool(rule.cluster),
        rule.start or date.min,
        rule.payer,
    )
