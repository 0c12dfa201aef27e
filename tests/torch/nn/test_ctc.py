"""What op_db's short samples leave out of the CTC loss."""

import pytest

import tablab.torch as ours
import torch as real


def loss_and_gradient(torch, logits, targets):
    logits.requires_grad_()
    losses = torch.nn.functional.ctc_loss(
        logits.log_softmax(2), targets, [400, 150, 3, 0, 9], [140, 7, 5, 0, 0], 2, "none", True
    )
    losses.sum().backward()
    return losses.tolist(), logits.grad.flatten().tolist()


@pytest.mark.parametrize("place", ["cpu", "cuda"])
def test_long_empty_and_impossible_samples_match_pytorch_in_double_precision(place):
    generator = real.Generator().manual_seed(0)
    logits = 3 * real.randn(400, 5, 6, generator=generator)
    targets = real.randint(3, 6, (152,), generator=generator)
    found = loss_and_gradient(ours, *[ours.tensor(x.numpy()).to(place) for x in (logits, targets)])
    losses, gradient = loss_and_gradient(real, logits.double(), targets)
    assert found[0] == pytest.approx(losses, rel=1e-6)
    assert found[1] == pytest.approx(gradient, abs=5e-5)


@pytest.mark.parametrize("place", ["cpu", "cuda"])
def test_bad_labels_and_second_derivatives_raise(place):
    log_probs = ours.zeros(4, 1, 3, device=place, requires_grad=True)
    ctc_loss = ours.nn.functional.ctc_loss
    with pytest.raises((IndexError, RuntimeError), match="out of bounds"):
        ctc_loss(log_probs, ours.tensor([[1, 3]]), [4], [2]).item()
    loss = ctc_loss(log_probs, ours.tensor([[1, 2]]), [4], [2])
    (slopes,) = ours.autograd.grad(loss, log_probs, create_graph=True)
    with pytest.raises(RuntimeError, match="not implemented"):
        slopes.sum().backward()
