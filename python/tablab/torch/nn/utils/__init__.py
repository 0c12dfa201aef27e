"""Helpers for training and reshaping modules."""

from tablab.torch.nn.utils import parametrizations, parametrize, prune, rnn, stateless
from tablab.torch.nn.utils._weight_hooks import (
    remove_spectral_norm,
    remove_weight_norm,
    spectral_norm,
    weight_norm,
)
from tablab.torch.nn.utils.clip_grad import (
    clip_grad_norm,
    clip_grad_norm_,
    clip_grad_value_,
    clip_grads_with_norm_,
    get_total_norm,
)
from tablab.torch.nn.utils.convert_parameters import parameters_to_vector, vector_to_parameters
from tablab.torch.nn.utils.fusion import fuse_conv_bn_eval, fuse_linear_bn_eval
from tablab.torch.nn.utils.init import skip_init

__all__ = [
    "clip_grad_norm",
    "clip_grad_norm_",
    "clip_grad_value_",
    "clip_grads_with_norm_",
    "fuse_conv_bn_eval",
    "fuse_linear_bn_eval",
    "get_total_norm",
    "parameters_to_vector",
    "parametrizations",
    "parametrize",
    "prune",
    "remove_spectral_norm",
    "remove_weight_norm",
    "rnn",
    "skip_init",
    "spectral_norm",
    "stateless",
    "vector_to_parameters",
    "weight_norm",
]
