"""What the user has allowed cell code to reach. It lasts until the server stops."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal, NamedTuple

from tablab._server.replies import Refusal

Kind = Literal["host", "private-host", "hidden"]


class Permission(NamedTuple):
    kind: Kind
    target: str


class PermissionNeeded(Refusal):
    """The page puts the question to the user, and after a yes repeats the request."""

    def __init__(self, kind: str, message: str, permission: Permission, question: str) -> None:
        super().__init__(kind, message, permission={**permission._asdict(), "question": question})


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
