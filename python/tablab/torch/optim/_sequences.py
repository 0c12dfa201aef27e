"""Schedules made of other schedules."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Sequence
from typing import Any

from tablab.torch.optim._plateau import ReduceLROnPlateau
from tablab.torch.optim._scheduler import LRScheduler
from tablab.torch.optim.optimizer import Optimizer


class _Composite(LRScheduler):
    def __init__(self, optimizer: Optimizer | None, schedulers: Sequence[LRScheduler]) -> None:
        name = type(self).__name__
        if not schedulers:
            raise ValueError(f"{name} expects at least one scheduler, but got no scheduler.")
        self.optimizer = optimizer or schedulers[0].optimizer
        for scheduler in schedulers:
            if isinstance(scheduler, ReduceLROnPlateau):
                raise ValueError(f"{name} does not support ReduceLROnPlateau, which needs a metric")
            if scheduler.optimizer is not self.optimizer:
                raise ValueError(f"{name} expects all schedulers to belong to the same optimizer")
        self._schedulers = list(schedulers)

    def state_dict(self) -> dict[str, Any]:
        parts = [scheduler.state_dict() for scheduler in self._schedulers]
        return {**super().state_dict(), "_schedulers": parts}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        for scheduler, part in zip(self._schedulers, state_dict["_schedulers"], strict=True):
            scheduler.load_state_dict(part)
        super().load_state_dict({**state_dict, "_schedulers": self._schedulers})


def _undo_initial_step(scheduler: LRScheduler) -> None:
    if isinstance(scheduler, _Composite):
        for part in scheduler._schedulers:
            _undo_initial_step(part)
    else:
        scheduler.last_epoch -= 1


class SequentialLR(_Composite):
    """Hands over from one schedule to the next at each milestone."""

    def __init__(
        self,
        optimizer: Optimizer,
        schedulers: Sequence[LRScheduler],
        milestones: Sequence[int],
        last_epoch: int = -1,
    ) -> None:
        super().__init__(optimizer, schedulers)
        if len(milestones) != len(schedulers) - 1:
            raise ValueError(
                f"SequentialLR expects one milestone fewer than its {len(schedulers)} schedulers, "
                f"but got {len(milestones)}"
            )
        self._milestones = milestones
        self.last_epoch = last_epoch + 1
        # Each schedule set the rate when it was made, but only one applies yet.
        self._set_rates([group["initial_lr"] for group in optimizer.param_groups])
        _undo_initial_step(self)
        self._scheduler_at(0)._initial_step()
        self._last_lr = self._rates()

    def _scheduler_at(self, epoch: int) -> LRScheduler:
        return self._schedulers[bisect_right(self._milestones, epoch)]

    def _move_to(self, epoch: Any) -> None:
        self._scheduler_at(epoch)._move_to(epoch)
        self._last_lr = self._rates()

    def step(self) -> None:  # type: ignore[override]
        self.last_epoch += 1
        scheduler = self._scheduler_at(self.last_epoch)
        if self.last_epoch in self._milestones:
            scheduler._move_to(0)
        else:
            scheduler.step()
        self._last_lr = self._rates()


class ChainedScheduler(_Composite):
    """Steps several schedules at once, so that their factors multiply."""

    def __init__(
        self, schedulers: Sequence[LRScheduler], optimizer: Optimizer | None = None
    ) -> None:
        super().__init__(optimizer, schedulers)
        self._last_lr = self._rates()

    def _move_to(self, epoch: Any) -> None:
        raise NotImplementedError("A ChainedScheduler can only be the first part of a SequentialLR")

    def step(self) -> None:  # type: ignore[override]
        for scheduler in self._schedulers:
            scheduler.step()
        self._last_lr = self._rates()
