"""Rounds amounts to whole cents that add up to the rounded total.

A total is rounded once. Its cents are then handed down a tree by largest remainder, so every node is
less than a cent from its exact amount, and the children of a node add up to it exactly. What lies
above a node does not depend on how it is divided, which is why a namespace has the same cents under
every grouping. Only `keep` holds more than one child at a time.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import groupby, islice
from operator import itemgetter
from typing import Any

from capacity.pricing.money import SLACK

# Remainders are compared to this many parts of a cent, which bounds the memory for any number of
# children. Among equals, the first is rounded up.
RANKS = 100_000
_EXACT = 2 * SLACK

Path = tuple[Any, ...]
Node = tuple[Path, int] | tuple[Path, int, int]  # with its fine amount, and how many children it has
Leaves = Callable[[], Iterable[Node]]
Keep = Callable[[Iterable[tuple[Path, int, int]]], Iterable[tuple[Path, int, int]]]


def apportion(cents: int, first_pass: Iterable[int], second_pass: Iterable[int], cent: int) -> Iterator[int]:
    """Divides `cents` among fine amounts that sum to within a cent of it. Both passes yield those amounts."""
    ranks: dict[int, int] = defaultdict(int)
    for amount in first_pass:
        floor, rank = floor_and_rank(amount, cent)
        cents -= floor
        ranks[rank] += 1
    # `each` is 0 or, when all are rounded up, 1. It also keeps the sum right for any other `cents`.
    each, extra = divmod(cents, sum(ranks.values()) or 1)
    threshold = RANKS + 1
    for threshold in sorted(ranks, reverse=True):
        if extra <= ranks[threshold]:
            break
        extra -= ranks[threshold]
    for amount in second_pass:
        floor, rank = floor_and_rank(amount, cent)
        is_lucky = rank == threshold and extra > 0
        extra -= is_lucky
        yield floor + each + (rank > threshold or is_lucky)


def round_tree(
    roots: Mapping[Path, int], leaves: Leaves, depths: Sequence[int], cent: int, keep: Keep = list
) -> Iterator[int]:
    """Yields the cents of each leaf, in order.

    `leaves` gives distinct paths with their fine amounts, sorted, as often as it is called. `depths` are
    the lengths of the prefixes that form the tree's levels: first the roots', last the whole path's.
    `keep` holds a level, so that it can be read several times.
    """
    if len(depths) == 1:
        yield from (roots[leaf[0]] for leaf in leaves())
        return
    parents = keep(_parents(leaves(), depths[-2]))
    ahead, behind = (map(itemgetter(1), leaves()) for _ in range(2))
    rounded = round_tree(roots, parents.__iter__, depths[:-1], cent, keep)
    for cents, (_, _, children) in zip(rounded, parents, strict=True):
        if children == 1:
            next(ahead), next(behind)
            yield cents
        else:
            yield from apportion(cents, islice(ahead, children), islice(behind, children), cent)


def _parents(nodes: Iterable[Node], length: int) -> Iterator[tuple[Path, int, int]]:
    """Yields each prefix of this length, with the sum and the number of the nodes below it."""
    for path, group in groupby(nodes, lambda node: node[0][:length]):
        amount = children = 0
        for node in group:
            amount += node[1]
            children += 1
        yield path, amount, children


def floor_and_rank(amount: int, cent: int) -> tuple[int, int]:
    """Returns an amount's whole cents and its remainder's rank. Exact cents rank 0, so they round up last."""
    floor, rest = divmod(amount + SLACK, cent)
    return floor, 0 if rest <= _EXACT else 1 + rest * RANKS // cent
