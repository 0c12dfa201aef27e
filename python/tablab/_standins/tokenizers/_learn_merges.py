"""Learning byte-pair merges: again and again, join the most frequent pair of neighbours."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from heapq import heappop, heappush
from itertools import pairwise

_Pair = tuple[int, int]


def alphabet(words: Counter[str], initial: Iterable[str], limit: int | None) -> list[str]:
    counts: dict[str, float] = defaultdict(int)
    for word, frequency in words.items():
        for character in word:
            counts[character] += frequency
    counts.update({entry[0]: math.inf for entry in initial if entry})
    return sorted(sorted(counts, key=lambda character: (-counts[character], character))[:limit])


class Learner:
    def __init__(self, tokens: list[str], words: Counter[str], prefix: str, suffix: str) -> None:
        self.ids: dict[str, int] = {}
        self._tokens: list[str] = []
        self._prefix = prefix
        for token in tokens:
            self._id(token)
        self._frequencies = list(words.values())
        self._words = [
            [
                self._id(prefix * (index > 0) + character + suffix * (index == len(word) - 1))
                for index, character in enumerate(word)
                if character in self.ids
            ]
            for word in words
        ]
        # How many characters each symbol of each word stands for.
        self._sizes = [[1] * len(word) for word in self._words]
        self._counts: dict[_Pair, int] = defaultdict(int)
        # The words in which each pair has newly appeared.
        self._fresh: dict[_Pair, set[int]] = defaultdict(set)
        for index, word in enumerate(self._words):
            for pair in pairwise(word):
                self._counts[pair] += self._frequencies[index]
                self._fresh[pair].add(index)

    def _id(self, token: str) -> int:
        if token not in self.ids:
            self.ids[token] = len(self._tokens)
            self._tokens.append(token)
        return self.ids[token]

    def learn(self, size: int, min_frequency: int, longest: int | None) -> list[tuple[str, str]]:
        merges = []
        # Counts in the queue may be out of date. Among equals, the pair of lower ids goes first.
        queue: list[tuple[int, _Pair, set[int]]] = []
        while len(self.ids) < size:
            for pair, places in self._fresh.items():
                if self._counts[pair] > 0:
                    heappush(queue, (-self._counts[pair], pair, places))
            self._fresh.clear()
            if not queue:
                break
            queued, pair, places = heappop(queue)
            if -queued != self._counts[pair]:
                heappush(queue, (-self._counts[pair], pair, places))
                continue
            if -queued < max(min_frequency, 1):
                break
            left, right = self._tokens[pair[0]], self._tokens[pair[1]]
            joined = self._id(left + right.removeprefix(self._prefix))
            merges.append((left, right))
            for index in places:
                self._join(index, pair, joined, math.inf if longest is None else longest)
        return merges

    def _join(self, index: int, pair: _Pair, joined: int, longest: float) -> None:
        word, sizes, frequency = self._words[index], self._sizes[index], self._frequencies[index]

        def replace(old: _Pair, new: _Pair, size: int) -> None:
            self._counts[old] -= frequency
            if size < longest:
                self._counts[new] += frequency
                self._fresh[new].add(index)

        left, right = pair
        place = 0
        while place + 1 < len(word):
            if word[place] == left and word[place + 1] == right:
                size = sizes[place] + sizes[place + 1]
                word[place : place + 2], sizes[place : place + 2] = [joined], [size]
                if place:
                    before = word[place - 1]
                    replace((before, left), (before, joined), sizes[place - 1] + size)
                if place + 1 < len(word):
                    after = word[place + 1]
                    replace((right, after), (joined, after), size + sizes[place + 1])
            place += 1
