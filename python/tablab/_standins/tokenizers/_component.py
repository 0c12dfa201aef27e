"""What the parts of a tokenizer share: their JSON form, copies, and noticing changes."""

from __future__ import annotations

import dataclasses
import json
import re
from collections.abc import Iterable
from typing import Any, ClassVar, Generic, Self, TypeVar

from tablab._standins.tokenizers._patterns import pattern_from_json, pattern_to_json

Json = dict[str, Any]


def dump(value: Any, pretty: bool = False) -> str:
    if pretty:
        return json.dumps(value, ensure_ascii=False, indent=2)
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def to_camel(name: str) -> str:
    return name.title().replace("_", "")


def to_snake(name: str) -> str:
    return re.sub("(?<=.)(?=[A-Z])", "_", name).lower()


def choice(name: str, value: str, allowed: tuple[str, ...]) -> str:
    if value not in allowed:
        raise ValueError(f"`{name}` is one of {', '.join(allowed)}; got {value!r}.")
    return value


def count(name: str, value: int) -> int:
    if (number := range(value).stop) < 0:
        raise OverflowError(f"`{name}` cannot be negative; got {value}.")
    return number


def one_character(name: str, value: str) -> None:
    if len(value) != 1:
        raise ValueError(f"`{name}` is a single character; got {value!r}.")


def checked_text(text: object) -> str:
    if not isinstance(text, str):
        raise TypeError(f"Only a str can be tokenized, not {type(text).__name__}.")
    if not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError as error:
            raise TypeError(f"The text has a lone surrogate at index {error.start}.") from None
    return text


def _describe(value: Any) -> str:
    if isinstance(value, dict) and isinstance(value.get("type"), str):
        fields = (f"{name}={_describe(item)}" for name, item in value.items() if name != "type")
        return f"{value['type']}({', '.join(fields)})"
    if isinstance(value, dict):
        shown = [f"{dump(name)}:{_describe(value[name])}" for name in list(value)[:8]]
        return "{" + ", ".join(shown + ["..."] * (len(value) > 8)) + "}"
    if isinstance(value, (list, tuple)):
        return "[" + ", ".join([*map(_describe, value[:8])] + ["..."] * (len(value) > 8)) + "]"
    return dump(value) if isinstance(value, str) else repr(value)


def describe(name: str, fields: Json) -> str:
    return _describe({**fields, "type": name})


class Component:
    """Each direct subclass heads a family. The dataclass fields of a member are its JSON fields."""

    # Goes up when any component is changed, which tells tokenizers to take new snapshots.
    _revision: ClassVar[int] = 0
    _kinds: ClassVar[dict[str, type[Any]]]
    _STORED_AS: ClassVar[dict[str, str]] = {}

    def __init_subclass__(cls) -> None:
        if Component in cls.__bases__:
            cls._kinds = {}
        elif not cls.__name__.startswith("_"):
            cls._kinds.setdefault(cls.__name__, cls)

    def __post_init__(self) -> None:
        """Checks the settings, at the start and after each change."""

    def __setattr__(self, name: str, value: Any) -> None:
        changed = name in self.__dict__
        before = self.__dict__.get(name)
        super().__setattr__(name, value)
        if changed:
            Component._revision += 1
            try:
                self.__post_init__()
            except Exception:
                self.__dict__[name] = before
                raise

    @classmethod
    def _fields(cls) -> dict[str, str]:
        kind: type = cls
        names = [f.name for f in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else []
        return {name: cls._STORED_AS.get(name, name) for name in names}

    def _to_json(self) -> Json:
        if type(self).__name__ not in self._kinds:
            raise ValueError("A custom component of a tokenizer cannot be serialized.")
        stored = {key: getattr(self, name) for name, key in self._fields().items()}
        for key, convert in (("pattern", pattern_to_json), ("behavior", to_camel)):
            if key in stored:
                stored[key] = convert(stored[key])
        return {"type": type(self).__name__, **stored}

    @classmethod
    def _from_json(cls, stored: Json) -> Self:
        settings = {name: stored[key] for name, key in cls._fields().items() if key in stored}
        for key, convert in (("pattern", pattern_from_json), ("behavior", to_snake)):
            if key in settings:
                settings[key] = convert(settings[key])
        return cls(**settings)

    @classmethod
    def _load(cls, stored: Json) -> Self:
        """The member of this family that `stored` describes."""
        if stored.get("type") not in cls._kinds:
            raise NotImplementedError(
                f"tablab's tokenizers has no {cls.__name__} of type {stored.get('type')!r}."
            )
        loaded: Self = cls._kinds[stored["type"]]._from_json(stored)
        return loaded

    def _snapshot(self) -> Self:
        """A copy that later changes do not reach. Large tables never change, so are shared."""
        twin = object.__new__(type(self))
        twin.__dict__.update(self.__dict__)
        return twin

    def __copy__(self) -> Self:
        return self._snapshot()

    def __deepcopy__(self, memo: object) -> Self:
        return self._snapshot()

    def __getstate__(self) -> bytes:
        return dump(self._to_json()).encode()

    def __setstate__(self, state: bytes) -> None:
        self._become(self._load(json.loads(state)))

    def _become(self, other: Component) -> None:
        self.__dict__.update(other.__dict__)
        Component._revision += 1

    def __repr__(self) -> str:
        try:
            return _describe(self._to_json())
        except ValueError:
            return object.__repr__(self)


_Member = TypeVar("_Member", bound=Component)


class Chain(Generic[_Member]):
    """The workings of each family's `Sequence`."""

    _KEY: ClassVar[str]
    _members: list[_Member]

    @classmethod
    def _family(cls) -> type[Any]:
        return next(base for base in cls.__mro__ if Component in base.__bases__)

    def _checked(self, member: _Member) -> _Member:
        if not isinstance(member, self._family()):
            raise TypeError(f"Expected a {self._family().__name__}, not {type(member).__name__}.")
        return member

    def _hold(self, members: Iterable[_Member], flatten: bool = False) -> None:
        self._members = []
        for member in map(self._checked, members):
            self._members += member._members if flatten and isinstance(member, Chain) else [member]

    def __getitem__(self, index: int) -> _Member:
        return self._members[index]

    def __setitem__(self, index: int, member: _Member) -> None:
        self._members[index] = self._checked(member)
        Component._revision += 1

    def _to_json(self) -> Json:
        return {"type": "Sequence", self._KEY: [member._to_json() for member in self._members]}

    @classmethod
    def _from_json(cls, stored: Json) -> Self:
        chain = object.__new__(cls)
        chain._hold(map(cls._family()._load, stored[cls._KEY]))
        return chain

    def _snapshot(self) -> Self:
        twin = object.__new__(type(self))
        twin._members = [member._snapshot() for member in self._members]
        return twin
