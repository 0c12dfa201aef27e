"""What the user has allowed cell code to reach. It lasts until the server stops."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal, NamedTuple

Kind = Literal["host", "private-host", "hidden"]


class Permission(NamedTuple):
    kind: Kind
    target: str


class Permissions:
    def __init__(self, granted: Iterable[Permission] = ()) -> None:
        self._granted = set(granted)

    def __contains__(self, permission: Permission) -> bool:
        return permission in self._granted

    def all(self) -> list[Permission]:
        return sorted(self._granted)

    def grant(self, permission: Permission) -> None:
        self._granted.add(permission)

    def revoke(self, permission: Permission) -> None:
        self._granted.discard(permission)
