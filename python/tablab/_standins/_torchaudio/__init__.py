"""What torchaudio has compiled, or takes from TorchCodec. See packaging/torch_libraries.py."""

from __future__ import annotations

from types import SimpleNamespace

from tablab._standins._torchaudio import filters, lattices
from tablab.torch import ops

_LIBRARIES = {
    "_torchaudio": {
        "_torchaudio": SimpleNamespace(cuda_version=lambda: None, is_align_available=lambda: True)
    },
    "libtorchaudio": {
        "torchaudio": SimpleNamespace(
            _lfilter_core_loop=filters.feed_back,
            _overdrive_core_loop=filters.overdrive,
            forced_align=lattices.forced_align,
            rnnt_loss_forward=lattices.transducer_loss,
        )
    },
}


def load_library(name: str) -> bool:
    vars(ops).update(_LIBRARIES[name])
    return True
