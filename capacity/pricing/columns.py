"""Divides the whole cents of lines among their columns, so that the columns add up as well."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import compress, pairwise

from capacity.pricing.rounding import RANKS, apportion, floor_and_rank

# By (source column, target column): the rounding error that moving a cent adds to a row, and the row's index.
_Moves = Mapping[tuple[int, int], list[tuple[int, int]]]


def round_table(totals: Sequence[int], rows: Sequence[Sequence[int]], cent: int) -> list[list[int]]:
    """Returns each cell's cents, given each row's total. A cell is less than a cent from its amount.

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
    """Lists the possible moves of a cent, from a rounded-up cell to a rounded-down cell of the same row."""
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
    """Returns the shortest chain of columns from one with too many cents to one with too few."""
    paths = [[column] for column, cents in enumerate(excess) if cents > 0]
    reached = {path[0] for path in paths}
    for path in paths:  # a breadth-first search: the loop appends to `paths`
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
        self._places = range(len(targets))
        self._lacking = list(targets)
        self._to_come = [0] * len(targets)
        for columns in lines:
            self.expect(columns)

    def expect(self, columns: Sequence[int]) -> None:
        """Adds one more of the `lines`, before any is divided."""
        for index in compress(self._places, columns):
            floor, rank = floor_and_rank(columns[index], self._cent)
            self._lacking[index] -= floor
            self._to_come[index] += rank

    def divide(self, cents: int, columns: Sequence[int]) -> list[int]:
        """Returns one line's cents by column. Call it exactly once for each line."""
        lacking, to_come = self._lacking, self._to_come
        result = [0] * len(columns)
        claims = []
        for index in list(compress(self._places, columns)) or [0]:
            floor, rank = floor_and_rank(columns[index], self._cent)
            result[index] = floor
            cents -= floor
            urgency = rank and RANKS * rank * lacking[index] // to_come[index]
            claims.append((not rank, -urgency, index))
            to_come[index] -= rank
        if cents:
            each, extra = divmod(cents, len(claims))
            for place, (_, _, index) in enumerate(sorted(claims)):
                more = each + (place < extra)
                result[index] += more
                lacking[index] -= more
        return result
