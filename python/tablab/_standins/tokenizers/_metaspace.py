"""The settings that Metaspace has both as a pre-tokenizer and as a decoder."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

from tablab._standins.tokenizers._component import Json, choice, one_character


@dataclass(eq=False, repr=False)
class MetaspaceSettings:
    """It comes before the family's base class."""

    replacement: str = "▁"
    prepend_scheme: str = "always"
    split: bool = True

    def __post_init__(self) -> None:
        one_character("replacement", self.replacement)
        choice("prepend_scheme", self.prepend_scheme, ("always", "first", "never"))

    @classmethod
    def _from_json(cls, stored: Json) -> Self:
        if stored.get("add_prefix_space") is False:
            # Files from before there were schemes.
            stored = {"prepend_scheme": "never", **stored}
            choice("prepend_scheme", stored["prepend_scheme"], ("never",))
        return super()._from_json(stored)  # type: ignore[misc, no-any-return]
