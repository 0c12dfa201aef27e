"""Notes which traced values would be Python's own numbers, or the items of an array of objects.

Their truth values add up where NumPy's do not, and `or` gives one of its operands.
"""

from __future__ import annotations

from tablab.sim._errors import Place, current_place
from tablab.sim._trace.node import Node

# The lines of the model at which a library has taken a traced value for an array of objects.
object_array_places: set[Place] = set()
python_numbers: dict[Node, None] = {}


def are_python_numbers(nodes: list[Node]) -> bool:
    """Whether they may be, since nothing else that varies has gone into them."""
    if not python_numbers or any(node.shape for node in nodes):
        return False
    pending, seen = [*nodes], {*nodes}
    while pending:
        if (node := pending.pop()) in python_numbers:
            continue
        if not node.args and node.op not in ("known", "literal"):
            return False
        pending += {*node.args} - seen
        seen.update(node.args)
    return True


def is_at_object_array() -> bool:
    return bool(object_array_places) and current_place() in object_array_places
