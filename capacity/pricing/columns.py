"""Divides the whole cents of lines among their columns, so that the columns add up as well."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise

from capacity.pricing.rounding import RANKS, apportion, floor_and_rank

# By the columns that a cent could leave and enter: how much worse that would round a row, and the row.
_Moves = Mapping[tuple[int, int], list[tuple[int, int]]]


def round_table(totals: Sequence[int], rows: Sequence[Sequence[int]], cent: int) -> list[list[int]]:
    """The cents of each cell, given those of each row. A cell is less than a cent from its amount.

    Each row is divided by largest remainder. Then cents move within rows until each column has what it
    would get if the table were one row, as far as the rows' totals allow.
    """
    table = [_divide(total, row, cent) for total, row in zip(totals, rows, strict=True)]
    if not table:
        return table
    targets = _divide(sum(totals), [sum(column) for column in zip(*rows, strict=True)], cent)
    excess = [sum(column) - target for column, target in zip(zip(*table, strict=True), targets, strict=True)]
    while any(excess) and (path := _path(excess, moves := _moves(table, rows, cent))):
        count = min(excess[path[0]], -excess[path[-1]], *(len(moves[step]) for step in pairwise(path)))
        for source, target in pairwise(path):
            for _, index in heapq.nsmallest(count, moves[source, target]):
                table[index][source] -= 1
                table[index][target] += 1
        excess[path[0]] -= count
        excess[path[-1]] += count
    return table


def _divide(cents: int, amounts: Sequence[int], cent: int) -> list[int]:
    used = [amount for amount in amounts if amount]
    if not used:
        return [cents] + [0] * (len(amounts) - 1)
    shares = apportion(cents, used, used, cent)
    return [next(shares) if amount else 0 for amount in amounts]


def _moves(table: list[list[int]], rows: Sequence[Sequence[int]], cent: int) -> _Moves:
    """A cent can go from a cell that was rounded up to one of the same row that was rounded down."""
    moves = defaultdict(list)
    for index, (cents, amounts) in enumerate(zip(table, rows, strict=True)):
        cells = [(column, *floor_and_rank(amount, cent)) for column, amount in enumerate(amounts) if amount]
        down = [(column, rank) for column, floor, rank in cells if rank and cents[column] == floor]
        for source, floor, rank in cells:
            if cents[source] > floor:
                for target, other in down:
                    moves[source, target].append((rank - other, index))
    return moves


def _path(excess: list[int], moves: _Moves) -> list[int]:
    """The fewest columns through which a cent gets from one with too many to one with too few."""
    paths = [[column] for column, cents in enumerate(excess) if cents > 0]
    reached = {path[0] for path in paths}
    for path in paths:  # grows as it is read
        if excess[path[-1]] < 0:
            return path
        for source, target in moves:
            if source == path[-1] and target not in reached:
                reached.add(target)
                paths.append([*path, target])
    return []


class ColumnRounder:
    """Divides the cents of each line of one account among its columns.

    Left to itself, largest remainder would give the cent of each of a million tiny pods to its largest
    column. So a remainder is weighted by the cents that its column still lacks, compared with the
    account as a single line, over the remainders that the column still has to come.
    """

    def __init__(self, targets: Sequence[int], lines: Iterable[Sequence[int]], cent: int) -> None:
        """`targets` are the cents of the account's columns."""
        self._cent = cent
        self._lacking = list(targets)
        self._to_come: Counter[int] = Counter()
        for columns in lines:
            for index, amount in enumerate(columns):
                if amount:
                    floor, rank = floor_and_rank(amount, cent)
                    self._lacking[index] -= floor
                    self._to_come[index] += rank

    def divide(self, cents: int, columns: Sequence[int]) -> list[int]:
        """Call it once for each of the lines."""
        result = [0] * len(columns)
        claims = []
        for index in [index for index, amount in enumerate(columns) if amount] or [0]:
            result[index], rank = floor_and_rank(columns[index], self._cent)
            urgency = rank and RANKS * rank * self._lacking[index] // self._to_come[index]
            claims.append((not rank, -urgency, index))
            self._to_come[index] -= rank
        each, extra = divmod(cents - sum(result), len(claims))
        for place, (_, _, index) in enumerate(sorted(claims)):
            more = each + (place < extra)
            result[index] += more
            self._lacking[index] -= more
        return result
