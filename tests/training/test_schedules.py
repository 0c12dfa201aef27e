import copy
import functools

import pytest

import tablab.torch as ours
import torch as real

SCHEDULES = [
    "s.StepLR(o, 3, 0.5)",
    "s.MultiStepLR(o, [2, 5, 5, 9])",
    "s.ConstantLR(o)",
    "s.LinearLR(o, 0.1, 0.8, 7)",
    "s.ExponentialLR(o, 0.9)",
    "s.PolynomialLR(o, 9, 2)",
    "s.LambdaLR(o, [lambda n: 1 / (n + 1), lambda n: n])",
    "s.MultiplicativeLR(o, lambda n: 0.9)",
    "s.CosineAnnealingLR(o, 5, 0.01)",
    "s.CosineAnnealingWarmRestarts(o, 3, 2, 0.01)",
    "s.CyclicLR(o, 0.01, [0.1, 0.2], 3, 2, 'triangular2')",
    "s.CyclicLR(o, 0.01, 0.1, 3, mode='exp_range', gamma=0.9, cycle_momentum=False)",
    "s.OneCycleLR(o, [0.1, 1], 24)",
    "s.OneCycleLR(o, 1, None, 6, 4, anneal_strategy='linear', three_phase=True)",
    "s.SequentialLR(o, [s.LinearLR(o), s.CosineAnnealingLR(o, 9), s.StepLR(o, 2)], [4, 15])",
    "s.SequentialLR(o, [s.LinearLR(o, 0.01), s.CosineAnnealingLR(o, 30)], [0])",
    "(q := s.SequentialLR)(o, [q(o, [s.LinearLR(o), s.StepLR(o, 2)], [3]), s.StepLR(o, 5)], [9])",
    "s.ChainedScheduler([s.ConstantLR(o), s.ExponentialLR(o, 0.9), s.CosineAnnealingLR(o, 30)])",
    "s.ReduceLROnPlateau(o, patience=1, cooldown=2, min_lr=[1e-3, 0])",
    "s.ReduceLROnPlateau(o, 'max', 0.5, 2, 1.5, 'abs')",
    "swa.SWALR(o, 0.05, 6)",
]
pytestmark = pytest.mark.filterwarnings("ignore:The epoch parameter", "ignore:Detected call")


def start(torch, code, kind="SGD"):
    groups = [{"params": [torch.ones(1, requires_grad=True)], "lr": rate} for rate in (0.5, 0.1)]
    optimizer = getattr(torch.optim, kind)(groups)
    names = {"s": torch.optim.lr_scheduler, "swa": torch.optim.swa_utils, "o": optimizer}
    return optimizer, eval(code, names)


def follow(optimizer, schedule, epochs, with_epoch=False):
    seen = []
    for epoch in epochs:
        seen += schedule.get_last_lr()
        for group in optimizer.param_groups:
            seen += [group["lr"], group.get("momentum", 0), *group.get("betas", ())]
        optimizer.step()
        if "Plateau" in type(schedule).__name__:
            schedule.step(abs(epoch - 4))
        else:
            schedule.step(*[epoch] * with_epoch)
    return seen


close = functools.partial(pytest.approx, rel=1e-10, abs=1e-14)


@pytest.mark.parametrize("kind", ["SGD", "Adam"])
@pytest.mark.parametrize("code", SCHEDULES)
def test_rates_and_momenta_follow_pytorchs(code, kind):
    expected = follow(*start(real, code, kind), range(24))
    assert follow(*start(ours, code, kind), range(24)) == close(expected)


@pytest.mark.parametrize("code", SCHEDULES[:10])
def test_stepping_to_a_given_epoch(code):
    epochs = [1, 2, 7, 3, 9.5, 20, 0] if "Restarts" in code else [1, 2, 7, 3, 20, 0]
    expected = follow(*start(real, code), epochs, with_epoch=True)
    assert follow(*start(ours, code), epochs, with_epoch=True) == close(expected)


@pytest.mark.parametrize(("writer", "reader"), [(real, ours), (ours, real)], ids=["in", "out"])
@pytest.mark.parametrize("code", SCHEDULES)
def test_a_schedule_resumes_in_the_other_library(code, writer, reader):
    first, resumed = start(writer, code), start(reader, code)
    follow(*first, range(7))
    for source, target in zip(first, resumed, strict=True):
        target.load_state_dict(copy.deepcopy(source.state_dict()))
    assert follow(*resumed, range(7, 24)) == close(follow(*first, range(7, 24)))


def test_built_in_schedules_name_their_public_module():
    schedules = ours.optim.lr_scheduler
    assert schedules.MultiStepLR.__module__ == schedules.__name__


@pytest.mark.parametrize("torch", [real, ours], ids=["real", "ours"])
def test_a_cyclic_schedule_writes_into_a_rate_that_is_a_tensor(torch):
    rate = torch.tensor(0.5)
    torch.optim.lr_scheduler.CyclicLR(torch.optim.SGD([torch.ones(1)], rate), 0.25, 1.0)
    assert rate.item() == 0.25
