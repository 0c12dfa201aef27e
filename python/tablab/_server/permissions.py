"""What the user has allowed cell code to reach. It lasts until the server stops."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal, NamedTuple

from tablab._server.addresses import Target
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

    def allows_host(self, target: Target, is_private: bool) -> bool:
        """A wildcard covers public hosts alone. A private one is named in full, port or not."""
        if any(
            ("private-host", name) in self._granted for name in (target.host, target.host_and_port)
        ):
            return True
        labels = target.host.split(".")
        patterns = [target.host, *(".".join(["*", *labels[n:]]) for n in range(1, len(labels) + 1))]
        return not is_private and any(("host", pattern) in self._granted for pattern in patterns)

    def all(self) -> list[Permission]:
        return sorted(self._granted)

    def grant(self, permission: Permission) -> None:
        self._granted.add(permission)

    def revoke(self, permission: Permission) -> None:
        self._granted.discard(permission)
