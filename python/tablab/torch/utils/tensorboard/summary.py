"""Summaries that loggers make themselves, and hand to a writer's `add_summary`."""

from __future__ import annotations

from collections.abc import Mapping

from tablab.torch._tensor import Tensor

_Message = dict[int, object]
_SUCCESS = 1


def hparams(
    hparam_dict: Mapping[str, object],
    metric_dict: Mapping[str, object],
    hparam_domain_discrete: object = None,
) -> tuple[_Message, _Message, _Message]:
    """The experiment, a session's start and its end, for TensorBoard's table of settings."""
    values = {name: _typed(value) for name, value in hparam_dict.items() if value is not None}
    experiment = {
        4: [{1: name, 4: kind} for name, (kind, _) in values.items()],
        5: [{1: {2: tag}} for tag in metric_dict],
    }
    start = {1: [{1: name, 2: value} for name, (_, value) in values.items()]}
    return (
        _summary("experiment", {2: experiment}),
        _summary("session_start_info", {3: start}),
        _summary("session_end_info", {4: {1: _SUCCESS}}),
    )


def _typed(value: object) -> tuple[int, _Message]:
    """The plug-in's number for the type, and a `google.protobuf.Value`."""
    if isinstance(value, str):
        return 1, {3: value}
    if isinstance(value, bool):
        return 2, {4: value}
    if isinstance(value, (int, float, Tensor)):
        return 3, {2: float(value)}
    raise ValueError("value should be one of int, float, str, bool, or torch.Tensor")


def _summary(tag: str, content: _Message) -> _Message:
    return {1: f"_hparams_/{tag}", 9: {1: {1: "hparams", 2: content}}}
