from datetime import date

import pytest

from capacity.pricing.owners import NOBODY, Owners
from capacity.pricing.terms import Ownership, Payer, Terms

DAY = date(2026, 3, 15)
LABELS = {"team": "web", "env": "prod"}


@pytest.mark.parametrize(
    ("loser", "winner"),
    [
        pytest.param({"labels": LABELS}, {"namespace": "shop-eu"}, id="name-beats-labels"),
        pytest.param({"namespace": "shop-e?"}, {"labels": {"env": "prod"}}, id="label-beats-pattern"),
        pytest.param({"labels": {"env": "prod"}}, {"labels": LABELS}, id="more-labels"),
        pytest.param({"namespace": "s*"}, {"namespace": "shop-*"}, id="longer-pattern"),
        pytest.param({}, {"cluster": "prod"}, id="cluster"),
        pytest.param({}, {"start": DAY}, id="later-start"),
        pytest.param({"namespace": "shop-eu", "end": DAY}, {}, id="ended"),
        pytest.param(
            {"namespace": "shop-eu", "labels": {"env": "dev"}}, {}, id="name-and-labels-must-both-match"
        ),
    ],
)
def test_one_rule_decides_in_either_order(loser, winner):
    rules = (Ownership(payer=Payer("z"), **loser), Ownership(payer=Payer("a"), **winner))
    for ordered in (rules, rules[::-1]):
        assert Owners(Terms(owners=ordered), "prod", DAY).payer("shop-eu", LABELS).team == "a"


def test_a_label_can_name_the_team():
    rule = Ownership(payer=Payer(cost_center="cc-1"), team_label="team")
    owners = Owners(Terms(owners=(rule,), team_ids={"web": 7}), "prod", DAY)
    assert owners.payer("shop", LABELS) == Payer("web", "cc-1", 7)
    assert owners.payer("shop", {}) == NOBODY
