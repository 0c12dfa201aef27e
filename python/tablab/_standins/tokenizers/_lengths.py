"""Bringing encodings to a length: truncation and padding."""

from __future__ import annotations

from dataclasses import asdict, dataclass

from tablab._standins.tokenizers._component import Json, choice, count, to_camel, to_snake
from tablab._standins.tokenizers._encoding import DIRECTIONS, Encoding


@dataclass(frozen=True)
class Truncation:
    max_length: int
    stride: int
    strategy: str
    direction: str

    def __post_init__(self) -> None:
        count("max_length", self.max_length)
        count("stride", self.stride)
        choice("strategy", self.strategy, ("longest_first", "only_first", "only_second"))
        choice("direction", self.direction, DIRECTIONS)

    def to_json(self) -> Json:
        return {
            "direction": to_camel(self.direction),
            "max_length": int(self.max_length),
            "strategy": to_camel(self.strategy),
            "stride": int(self.stride),
        }

    @staticmethod
    def from_json(stored: Json) -> Truncation:
        strategy, direction = stored["strategy"], stored.get("direction", "Right")
        return Truncation(
            stored["max_length"], stored["stride"], to_snake(strategy), to_snake(direction)
        )

    def apply(self, parts: list[Encoding], reserved: int) -> list[Encoding]:
        room, sizes = self.max_length - reserved, list(map(len, parts))
        # The real library also leaves the text whole when not even the special tokens fit.
        if room < 0 or sum(sizes) <= room:
            return parts
        return [
            part._truncated(size, self.stride, self.direction)
            for part, size in zip(parts, self._shares(sizes, room), strict=True)
        ]

    def _shares(self, sizes: list[int], room: int) -> list[int]:
        if room == 0 or (self.strategy == "longest_first" and len(sizes) == 1):
            return [room] * len(sizes)
        if self.strategy == "longest_first":
            shorter = min(*sizes, room // 2)
            return [room - shorter, shorter] if sizes[0] > sizes[1] else [shorter, room - shorter]
        target = int(self.strategy == "only_second")
        if target == len(sizes):
            raise ValueError("Truncation error: `only_second` needs a second sequence.")
        left = sizes[target] - (sum(sizes) - room)
        if left <= 0:
            raise ValueError(
                # transformers looks for "too short" in the message.
                "Truncation error: the sequence to truncate is too short to reach `max_length`."
            )
        return [left if index == target else size for index, size in enumerate(sizes)]


@dataclass(frozen=True)
class Padding:
    length: int | None
    pad_to_multiple_of: int | None
    pad_id: int
    pad_token: str
    pad_type_id: int
    direction: str

    def __post_init__(self) -> None:
        count("length", self.length or 0)
        count("pad_to_multiple_of", self.pad_to_multiple_of or 0)
        count("pad_id", self.pad_id)
        count("pad_type_id", self.pad_type_id)
        choice("direction", self.direction, DIRECTIONS)

    def to_json(self) -> Json:
        fields = asdict(self)
        return {
            "strategy": "BatchLongest" if self.length is None else {"Fixed": int(self.length)},
            "direction": to_camel(self.direction),
            **{key: fields[key] for key in ("pad_to_multiple_of", "pad_id", "pad_type_id")},
            "pad_token": self.pad_token,
        }

    @staticmethod
    def from_json(stored: Json) -> Padding:
        return Padding(
            None if stored["strategy"] == "BatchLongest" else stored["strategy"]["Fixed"],
            stored.get("pad_to_multiple_of"),
            stored["pad_id"],
            stored["pad_token"],
            stored["pad_type_id"],
            to_snake(stored["direction"]),
        )

    def apply(self, encodings: list[Encoding]) -> list[Encoding]:
        length = max(map(len, encodings), default=0) if self.length is None else self.length
        length += -length % (self.pad_to_multiple_of or 1)
        settings = self.direction == "left", self.pad_id, self.pad_type_id, self.pad_token
        return [encoding._padded(length, *settings) for encoding in encodings]
