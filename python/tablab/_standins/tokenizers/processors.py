"""The last step of tokenizing: joining a pair, and adding the tokens that a model expects."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

from tablab._standins.tokenizers._component import Chain, Component, Json
from tablab._standins.tokenizers._encoding import Detail, Encoding, Later
from tablab._standins.tokenizers._unicode import BYTE_ALPHABET, SPACES

__all__ = [
    "BertProcessing",
    "ByteLevel",
    "PostProcessor",
    "RobertaProcessing",
    "Sequence",
    "TemplateProcessing",
]


class PostProcessor(Component):
    def _arrange(self, parts: list[Encoding], add_special_tokens: bool) -> list[Encoding]:
        raise NotImplementedError("Use a subclass of PostProcessor.")

    def num_special_tokens_to_add(self, is_pair: bool) -> int:
        return 0

    def process(
        self, encoding: Encoding, pair: Encoding | None = None, add_special_tokens: bool = True
    ) -> Encoding:
        parts = [
            part._as_sequence(number)
            ._as_type(number)
            ._with_overflow(partial(Encoding._as_sequence, number=number))
            for number, part in enumerate([encoding] if pair is None else [encoding, pair])
        ]
        return Encoding._merged(self._arrange(parts, add_special_tokens))


class Sequence(Chain[PostProcessor], PostProcessor):
    _KEY = "processors"

    def __init__(self, processors_py: Iterable[PostProcessor]) -> None:
        self._hold(processors_py, flatten=True)

    def num_special_tokens_to_add(self, is_pair: bool) -> int:
        return sum(member.num_special_tokens_to_add(is_pair) for member in self._members)

    def _arrange(self, parts: list[Encoding], add_special_tokens: bool) -> list[Encoding]:
        for member in self._members:
            parts = member._arrange(parts, add_special_tokens)
        return parts


_BLANKS = SPACES + BYTE_ALPHABET[ord(" ")]


def _trimmed(encoding: Encoding, add_prefix_space: bool) -> Encoding:
    """Leaves the spaces at the ends of each token out of its offsets."""

    def trim(index: int, detail: Detail) -> Detail:
        token, (start, end), word = detail
        leading = len(token) - len(token.lstrip(_BLANKS))
        trailing = len(token) - len(token.rstrip(_BLANKS))
        # A space that was added in front is not in the text.
        if not (add_prefix_space and leading == 1 and 0 in (index, start)):
            start = min(start + leading, end)
        return token, (start, max(end - trailing, start) if end >= trailing else end), word

    def alone(part: Encoding) -> Encoding:
        details = part._details
        return part._but(_details=Later(lambda: [trim(*entry) for entry in enumerate(details())]))

    return alone(encoding)._with_overflow(alone)


@dataclass(eq=False, repr=False, init=False)
class ByteLevel(PostProcessor):
    add_prefix_space: bool
    trim_offsets: bool
    use_regex: bool

    def __init__(
        self,
        add_prefix_space: bool | None = None,
        trim_offsets: bool | None = None,
        use_regex: bool | None = None,
        **_ignored: object,
    ) -> None:
        self.add_prefix_space = add_prefix_space is not False
        self.trim_offsets = trim_offsets is not False
        self.use_regex = use_regex is not False

    def _arrange(self, parts: list[Encoding], add_special_tokens: bool) -> list[Encoding]:
        if self.trim_offsets:
            parts = [_trimmed(part, self.add_prefix_space) for part in parts]
        return [part._as_sequence(number) for number, part in enumerate(parts)]


_Special = tuple[str, int]


def _framed(
    encoding: Encoding, number: int, before: _Special | None, after: _Special, type_id: int | None
) -> Encoding:
    """Puts a special token at each end. With a `type_id`, that goes to all the tokens."""

    def special(token: _Special) -> Encoding:
        return Encoding._of_special([token[1]], [token[0]], number)

    def alone(part: Encoding) -> Encoding:
        size, opening = len(part), [special(before)] if before else []
        inner = part._but(_special=[0] * size, _attention=[1] * size, _ranges={number: (0, size)})
        whole = Encoding._end_to_end([*opening, inner, special(after)])
        return whole if type_id is None else whole._as_type(type_id)

    return alone(encoding)._but(_overflow=encoding._with_overflow(alone)._overflow)


@dataclass(eq=False, repr=False, init=False)
class BertProcessing(PostProcessor):
    sep: _Special
    cls: _Special

    def __init__(
        self, sep: _Special, cls_token: _Special | None = None, *, cls: _Special | None = None
    ) -> None:
        opening = cls_token or cls
        if opening is None:
            raise TypeError(f"{type(self).__name__} needs a `cls_token`.")
        self.sep, self.cls = (sep[0], sep[1]), (opening[0], opening[1])

    def num_special_tokens_to_add(self, is_pair: bool) -> int:
        return 3 if is_pair else 2

    def _arrange(self, parts: list[Encoding], add_special_tokens: bool) -> list[Encoding]:
        if not add_special_tokens:
            return parts
        return [
            _framed(part, min(index, 1), None if index else self.cls, self.sep, None)
            for index, part in enumerate(parts)
        ]


@dataclass(eq=False, repr=False, init=False)
class RobertaProcessing(PostProcessor):
    sep: _Special
    cls: _Special
    trim_offsets: bool
    add_prefix_space: bool

    def __init__(
        self,
        sep: _Special,
        cls_token: _Special | None = None,
        trim_offsets: bool = True,
        add_prefix_space: bool = True,
        *,
        cls: _Special | None = None,
    ) -> None:
        ends = BertProcessing(sep, cls_token, cls=cls)
        self.sep, self.cls = ends.sep, ends.cls
        self.trim_offsets, self.add_prefix_space = trim_offsets, add_prefix_space

    def num_special_tokens_to_add(self, is_pair: bool) -> int:
        return 4 if is_pair else 2

    def _arrange(self, parts: list[Encoding], add_special_tokens: bool) -> list[Encoding]:
        if self.trim_offsets:
            parts = [_trimmed(part, self.add_prefix_space) for part in parts]
        if not add_special_tokens:
            return [part._as_type(0) for part in parts]
        return [
            _framed(part, min(index, 1), self.sep if index else self.cls, self.sep, 0)
            for index, part in enumerate(parts)
        ]


# "Sequence" or "SpecialToken", its name, and its type id.
_Slot = tuple[str, str, int]


def _parse_slot(text: str) -> _Slot:
    found = re.fullmatch(r"(?:\$([AaBb]?|[0-9]+)|(?!\$)([^:]*))(?::([0-9]+))?", text)
    if not found:
        raise ValueError(f"{text!r} is not a piece of a template, such as $A, $B:1 or [SEP]:0.")
    sequence, token, type_id = found.groups()
    if sequence is None:
        return "SpecialToken", token, int(type_id or 0)
    implied = sequence if sequence.isdigit() else 0
    return "Sequence", "B" if sequence in ("B", "b") else "A", int(type_id or implied)


def _parse_template(template: str | Iterable[str]) -> list[_Slot]:
    return list(map(_parse_slot, template.split(" ") if isinstance(template, str) else template))


def _parse_special(entry: Any) -> Json:
    if isinstance(entry, dict):
        if len(entry["ids"]) != len(entry["tokens"]):
            raise ValueError(f"The special token {entry['id']!r} needs as many ids as tokens.")
        return {"id": entry["id"], "ids": list(entry["ids"]), "tokens": list(entry["tokens"])}
    token, number = entry if isinstance(entry[0], str) else entry[::-1]
    if not isinstance(token, str) or not hasattr(number, "__index__"):
        raise TypeError(f"A special token is a string with its id; got {entry!r}.")
    return {"id": token, "ids": [int(number)], "tokens": [token]}


class TemplateProcessing(PostProcessor):
    def __init__(
        self,
        single: str | Iterable[str] | None = None,
        pair: str | Iterable[str] | None = None,
        special_tokens: Iterable[Any] | None = None,
    ) -> None:
        self._single = _parse_template("$A" if single is None else single)
        self._pair = _parse_template("$A $B:1" if pair is None else pair)
        self._specials = {entry["id"]: entry for entry in map(_parse_special, special_tokens or ())}
        if {name for kind, name, _ in self._pair if kind == "Sequence"} != {"A", "B"}:
            raise ValueError("The template for a pair must have both $A and $B.")
        used = {name for kind, name, _ in self._single + self._pair if kind == "SpecialToken"}
        if missing := sorted(used - self._specials.keys()):
            raise ValueError(f"The templates use {missing}, which `special_tokens` lacks.")

    @property
    def single(self) -> str:
        slots = (f"{'$' * (kind == 'Sequence')}{name}:{n}" for kind, name, n in self._single)
        return " ".join(slots)

    @single.setter
    def single(self, template: str | Iterable[str]) -> None:
        self._single = _parse_template(template)

    def _to_json(self) -> Json:
        def stored(template: list[_Slot]) -> list[Json]:
            return [{kind: {"id": name, "type_id": type_id}} for kind, name, type_id in template]

        return {
            "type": "TemplateProcessing",
            "single": stored(self._single),
            "pair": stored(self._pair),
            "special_tokens": dict(sorted(self._specials.items())),
        }

    @classmethod
    def _from_json(cls, stored: Json) -> Self:
        processor = object.__new__(cls)
        processor._single, processor._pair = (
            [(kind, s["id"], s["type_id"]) for slot in stored[key] for kind, s in slot.items()]
            for key in ("single", "pair")
        )
        specials = stored["special_tokens"].items()
        processor._specials = {name: _parse_special(entry) for name, entry in specials}
        return processor

    def num_special_tokens_to_add(self, is_pair: bool) -> int:
        template = self._pair if is_pair else self._single
        names = [name for kind, name, _ in template if kind == "SpecialToken"]
        return sum(len(self._specials[name]["ids"]) for name in names)

    def _arrange(self, parts: list[Encoding], add_special_tokens: bool) -> list[Encoding]:
        if len(parts) not in (1, 2):
            raise ValueError(f"A template takes one or two sequences, not {len(parts)}.")
        arranged = []
        for kind, name, type_id in self._pair if len(parts) == 2 else self._single:
            if kind == "Sequence":
                number = "AB".index(name)
                arranged.append(parts[number]._as_type(type_id)._as_sequence(number))
            elif add_special_tokens:
                special = self._specials[name]
                arranged.append(Encoding._of_special(special["ids"], special["tokens"], type_id))
        return arranged
