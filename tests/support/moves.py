"""Forces "cpu" tensors onto the GPU. It needs no real PyTorch, so it runs in a kernel too."""

from contextlib import contextmanager

from tablab import devices
from tablab._engine import residence, routing, tape


@contextmanager
def forced():
    """Every product begins an offload."""
    usual, routing.WORTH_ASKING = routing.WORTH_ASKING, 1
    tape.forget_plans()
    devices.set_routing("gpu")
    try:
        yield
    finally:
        routing.WORTH_ASKING = usual
        devices.set_routing("auto")
        tape.forget_plans()


def send_away(x):
    """Moves the tensor's storage, and spoils the bytes that it leaves behind."""
    if x._array.layout.size:
        residence.offload.is_on = residence.offload.was_ever_on = True
        residence.attempt(lambda array: None, x._array, written=x._array, work=1)
    storage = x._array.storage
    if residence.is_away(x._array) and storage.copy.shadow.host is storage.host is not None:
        left = residence._bytes_of(storage)
        storage.copy.shadow.host = left.copy()
        left[:] = 0x7F


def sending(unpack):
    """`conformance.values._unpack_tensor`, made to send each of our tensors away."""

    def unpack_and_send(*arguments):
        tensor = unpack(*arguments)
        if hasattr(tensor, "_array") and not tensor.is_sparse:
            # Nothing else has the NumPy array that it was made from.
            tensor._array.storage.copy = None
            send_away(tensor)
        return tensor

    return unpack_and_send
