"""Finds which of many namespace patterns match a name."""

import re
from collections import defaultdict
from collections.abc import Sequence
from fnmatch import fnmatchcase

_WILDCARD = re.compile(r"[*?\[]")


class PatternIndex:
    """Tries only the patterns whose literal start fits the name, and each name only once."""

    def __init__(self, patterns: Sequence[str]) -> None:
        self._patterns = patterns
        self._by_start: dict[str, list[int]] = defaultdict(list)
        self._found: dict[str, list[int]] = {}
        for place, pattern in enumerate(patterns):
            self._by_start[_WILDCARD.split(pattern, 1)[0]].append(place)

    def matching(self, name: str) -> list[int]:
        """Returns the places of the patterns that match, in order."""
        if name not in self._found:
            fitting = (place for end in range(len(name) + 1) for place in self._by_start.get(name[:end], ()))
            self._found[name] = sorted(place for place in fitting if fnmatchcase(name, self._patterns[place]))
        return self._found[name]
