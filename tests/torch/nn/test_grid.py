import pytest

from support.oracle import assert_same_on


@pytest.mark.parametrize(
    ("mode", "padding_mode"), [("bilinear", "zeros"), ("nearest", "reflection")]
)
def test_sampling_on_the_gpu_with_no_gradient(mode, padding_mode):
    def program(torch, device):
        images, grids = torch.rand(4, 3, 5, 6).to(device), torch.randn(4, 4, 7, 2).to(device)
        sample = torch.nn.functional.grid_sample
        return [
            sample(images[part], grids[part], mode, padding_mode, False)
            for part in (slice(2), slice(2, 4))
        ]

    assert_same_on("cuda", program)
