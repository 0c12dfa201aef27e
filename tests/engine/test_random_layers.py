import pytest

from support import random_layers
from support.oracle import assert_same_on


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(32))
def test_a_random_layer(seed):
    def program(torch, device):
        return random_layers.run(torch, device, seed)

    assert_same_on("cuda", program, tolerance=(1e-3, 1e-4))
