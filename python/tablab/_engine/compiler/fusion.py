"""Gathers nodes into groups, each of which becomes one kernel.

All nodes of a group share one flat index, and a value passes between two of them only at the same
index. The tape is walked backward: a node joins the earliest group that must follow it, so it is
computed as late as possible and, often, never stored. Nodes that nothing needs are dropped.

The result is cached by each form's `for_fusion` and by the answers that `Comparer` gave, so
nothing else of a form may be read here.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from tablab._engine.compiler.guards import Comparer, Value
from tablab._engine.compiler.nodes import NONE, Argument, Node
from tablab._engine.forms import DIRECT, MapForm, ReduceForm, RoutineForm

_MAX_NODES = 96
_MAX_WORDS = 440
_MAX_EPILOGUE_NODES = 8
# Where a form's size, geometry and first access are among its `compared`.
_SIZE, _GEOMETRY, _ACCESSES = range(3)


class Group:
    """`rank` rises toward the start of the plan. `bound` are the slots that need a binding.

    `size` and `geometry` are values for the `Comparer`.
    """

    def __init__(self, rank: int, place: int, node: Node) -> None:
        form = node.form
        self.rank = rank
        self.size = place, _SIZE
        self.nodes = {place: node}
        self.bound = {each.slot for each in (*node.reads, *node.writes)} - {NONE}
        self.words = form.words
        self.faults = form.faults
        self.geometry = (place, _GEOMETRY) if isinstance(form, ReduceForm) else None
        self.closed = not isinstance(form, (MapForm, ReduceForm))
        self.fits_epilogue = isinstance(form, MapForm) and bool(form.outputs) and not form.faults
        self.is_cheap = isinstance(form, MapForm) and form.operation.cheap
        # Storing part of a word alone takes atomics, which cost a large product more than a pass.
        self.packs = any(each.itemsize < 4 for each in form.outputs)
        # The groups that must not run later than this one, and whether they may be the same kernel.
        self.needs: dict[Group, bool] = {}
        self.merged_into: Group | None = None

    def resolved(self) -> Group:
        group = self
        while group.merged_into is not None:
            group = group.merged_into
        return group

    def absorb(self, other: Group) -> None:
        self.nodes.update(other.nodes)
        self.bound |= other.bound
        self.words += other.words
        self.faults |= other.faults
        self.closed |= other.closed
        self.geometry = self.geometry or other.geometry
        self.fits_epilogue &= other.fits_epilogue
        self.is_cheap &= other.is_cheap
        self.packs |= other.packs
        for group, may_share in other.needs.items():
            self.needs[group] = self.needs.get(group, True) and may_share
        other.merged_into = self


# Who touches what, and by which access.
_Touch = tuple[Group, Argument, Value]
_Touches = list[tuple[Argument, Value]]


class _Fuser:
    def __init__(self, live: bytes, max_bindings: int, comparer: Comparer) -> None:
        self._comparer = comparer
        self.groups: list[Group] = []
        self._live = live
        self._max_bindings = max_bindings
        self._later_reads: dict[int, list[_Touch]] = defaultdict(list)
        self._later_write: dict[int, _Touch] = {}
        self._users: dict[int, list[Group]] = defaultdict(list)

    def place(self, place: int, node: Node) -> None:
        form = node.form
        if not form.faults and not any(
            self._live[slot] or slot in self._users for slot, _ in node.writes
        ):
            return
        group = Group(len(self.groups), place, node)
        touches = [(each, (place, n)) for n, each in enumerate(node.reads + node.writes, _ACCESSES)]
        reads, writes = touches[: len(node.reads)], touches[len(node.reads) :]
        followers = self._followers(node, reads, writes)
        for follower, may_share in followers.items():
            follower.needs[group] = may_share
        self._remember(group, reads, writes)
        first = max(followers, key=lambda follower: follower.rank, default=None)
        if first is not None and followers[first] and self._can_join(group, node, first):
            first.absorb(group)
            group = first
        else:
            self.groups.append(group)
        if not group.closed:
            for other in [*followers, *self._sibling_reductions(group, node)]:
                if self._can_hoist(other.resolved(), group):
                    group.absorb(other.resolved())
        group.bound -= self._internal(node, {group})

    def _followers(self, node: Node, reads: _Touches, writes: _Touches) -> dict[Group, bool]:
        """The groups that depend on the node, and whether they do so only at the same index."""
        conflicts = []
        for argument, access in reads:
            if argument.slot in self._later_write:
                conflicts.append((argument, access, self._later_write[argument.slot]))
        for argument, access in writes:
            conflicts += [(argument, access, read) for read in self._later_reads[argument.slot]]
            if argument.slot in self._later_write:
                conflicts.append((argument, access, self._later_write[argument.slot]))
        followers: dict[Group, bool] = {}
        for argument, access, (group, other_argument, other_access) in conflicts:
            is_direct = node.form.accesses[access[1] - _ACCESSES].kind == DIRECT
            same = (
                is_direct
                and argument == other_argument
                and self._comparer.same(access, other_access)
            )
            group = group.resolved()
            followers[group] = followers.get(group, True) and same
        return followers

    def _remember(self, group: Group, reads: _Touches, writes: _Touches) -> None:
        for argument, access in writes:
            self._later_write[argument.slot] = group, argument, access
            self._later_reads[argument.slot] = []
            self._users[argument.slot].append(group)
        for argument, access in reads:
            if argument.slot != NONE:
                self._later_reads[argument.slot].append((group, argument, access))
                self._users[argument.slot].append(group)

    def _internal(self, node: Node, groups: set[Group]) -> set[int]:
        """The node's output, if it is born and dies inside these groups."""
        slot = node.writes[0].slot
        if not node.form.outputs or node.form.writes[0].kind != DIRECT or self._live[slot]:
            return set()
        return {slot} if all(user.resolved() in groups for user in self._users[slot]) else set()

    def _can_join(self, single: Group, node: Node, group: Group) -> bool:
        saved = len(self._internal(node, {single, group}))
        if isinstance(node.form, RoutineForm):
            # A routine binds its inputs itself, even those that the maps also read.
            bindings = len(group.bound) + len(node.form.bindings) - 1 - saved
            return (
                group.fits_epilogue
                and (group.is_cheap or not node.form.emits_often)
                and not (group.packs and node.form.emits_often and node.form.emit_width == 1)
                and len(group.nodes) <= _MAX_EPILOGUE_NODES
                and bindings <= self._max_bindings
                and group.words + single.words <= _MAX_WORDS
            )
        return self._compatible(single, group, saved)

    def _compatible(self, first: Group, second: Group, saved: int = 0) -> bool:
        bindings = len(first.bound | second.bound) + (first.faults or second.faults) - saved
        same = self._comparer.same
        return (
            not (first.closed or second.closed)
            and bindings <= self._max_bindings
            and len(first.nodes) + len(second.nodes) <= _MAX_NODES
            and first.words + second.words <= _MAX_WORDS
            and same(first.size, second.size)
            and (not (first.geometry and second.geometry) or same(first.geometry, second.geometry))
        )

    def _can_hoist(self, later: Group, group: Group) -> bool:
        if later.rank >= group.rank or not self._compatible(later, group):
            return False
        for needed, may_share in later.needs.items():
            needed = needed.resolved()
            if needed is group and not may_share:
                return False
            if needed is not later and needed.rank < group.rank:
                return False
        return True

    def _sibling_reductions(self, group: Group, node: Node) -> list[Group]:
        """Reductions of one array share a pass over it."""
        if group.geometry is None:
            return []
        return [
            reader
            for argument in node.reads
            for reader, _, _ in self._later_reads.get(argument.slot, ())[-8:]
            if reader.resolved().geometry is not None
        ]


def fuse(nodes: Sequence[Node], live: bytes, max_bindings: int, comparer: Comparer) -> list[Group]:
    """The groups in the order in which they must run."""
    fuser = _Fuser(live, max_bindings, comparer)
    for place in reversed(range(len(nodes))):
        fuser.place(place, nodes[place])
    return [group for group in reversed(fuser.groups) if group.merged_into is None]
