# Written by packaging/write_stubs.py. Do not edit.
import builtins
from collections.abc import Callable, Sequence
from typing import Any, Literal, overload

import tablab.torch._C as _C
import tablab.torch.accelerator as accelerator
import tablab.torch.amp as amp
import tablab.torch.ao as ao
import tablab.torch.autograd as autograd
import tablab.torch.backends as backends
import tablab.torch.compiler as compiler
import tablab.torch.cpu as cpu
import tablab.torch.cuda as cuda
import tablab.torch.distributed as distributed
import tablab.torch.distributions as distributions
import tablab.torch.fft as fft
import tablab.torch.func as func
import tablab.torch.functional as functional
import tablab.torch.futures as futures
import tablab.torch.fx as fx
import tablab.torch.hub as hub
import tablab.torch.jit as jit
import tablab.torch.library as library
import tablab.torch.linalg as linalg
import tablab.torch.masked as masked
import tablab.torch.mps as mps
import tablab.torch.multiprocessing as multiprocessing
import tablab.torch.nn as nn
import tablab.torch.onnx as onnx
import tablab.torch.ops as ops
import tablab.torch.optim as optim
import tablab.torch.overrides as overrides
import tablab.torch.profiler as profiler
import tablab.torch.quasirandom as quasirandom
import tablab.torch.random as random
import tablab.torch.return_types as return_types
import tablab.torch.serialization as serialization
import tablab.torch.signal as signal
import tablab.torch.sparse as sparse
import tablab.torch.special as special
import tablab.torch.storage as storage
import tablab.torch.testing as testing
import tablab.torch.torch_version as torch_version
import tablab.torch.types as types
import tablab.torch.utils as utils
import tablab.torch.version as version
import tablab.torch.xpu as xpu
from tablab._engine.dtypes import DType as _DType
from tablab.torch._assertions import (
    _assert_async,
    _check,
    _check_tensor_all,
    _check_tensor_all_with,
    _check_with,
)
from tablab.torch._aten import (
    _chunk_cat,
    _native_batch_norm_legit,
    _safe_softmax,
    _unsafe_masked_index,
    _unsafe_masked_index_put_accumulate,
)
from tablab.torch._C import PyTorchFileReader
from tablab.torch._compat import (
    SymBool,
    SymFloat,
    SymInt,
    are_deterministic_algorithms_enabled,
    get_device_module,
    get_float32_matmul_precision,
    get_num_interop_threads,
    get_num_threads,
    is_deterministic_algorithms_warn_only_enabled,
    set_default_tensor_type,
    set_float32_matmul_precision,
    set_num_interop_threads,
    set_num_threads,
    use_deterministic_algorithms,
)
from tablab.torch._device import Size as _Size
from tablab.torch._methods import ValuesAndIndices
from tablab.torch._printing import set_printoptions
from tablab.torch._random.generator import Generator, default_generator
from tablab.torch._random.generator import Generator as _Generator
from tablab.torch._tensor import Tensor
from tablab.torch.amp.autocast_mode import (
    autocast,
    clear_autocast_cache,
    get_autocast_dtype,
    get_autocast_gpu_dtype,
    is_autocast_cache_enabled,
    is_autocast_enabled,
)
from tablab.torch.amp.grad_scaler import GradScaler
from tablab.torch.compiler import compile
from tablab.torch.cuda import Event, Stream
from tablab.torch.func import vmap
from tablab.torch.futures import Future
from tablab.torch.jit import ScriptModule
from tablab.torch.nn._top_level import (
    batch_norm,
    dropout,
    embedding,
    grid_sampler,
    grid_sampler_2d,
    grid_sampler_3d,
    native_batch_norm,
    native_group_norm,
    native_layer_norm,
)
from tablab.torch.nn.functional import (
    adaptive_avg_pool1d,
    avg_pool1d,
    bilinear,
    celu,
    celu_,
    channel_shuffle,
    conv1d,
    conv2d,
    conv3d,
    conv_transpose1d,
    conv_transpose2d,
    conv_transpose3d,
    cosine_similarity,
    group_norm,
    hardshrink,
    layer_norm,
    max_pool1d,
    max_pool2d,
    max_pool3d,
    pairwise_distance,
    pdist,
    pixel_shuffle,
    pixel_unshuffle,
    prelu,
    rms_norm,
    rrelu,
    selu,
    selu_,
    threshold,
    threshold_,
)
from tablab.torch.random import get_rng_state, initial_seed, manual_seed, seed, set_rng_state
from tablab.torch.serialization import load, save
from tablab.torch.sparse._creation import sparse_coo_tensor, sparse_csc_tensor, sparse_csr_tensor
from tablab.torch.storage import TypedStorage, UntypedStorage

__all__ = [
    "_C",
    "BFloat16Tensor",
    "BoolTensor",
    "ByteTensor",
    "CharTensor",
    "ComplexDoubleTensor",
    "ComplexFloatTensor",
    "DoubleTensor",
    "Event",
    "FloatTensor",
    "Future",
    "Generator",
    "GradScaler",
    "HalfTensor",
    "IntTensor",
    "LongTensor",
    "PyTorchFileReader",
    "ScriptModule",
    "ShortTensor",
    "Stream",
    "SymBool",
    "SymFloat",
    "SymInt",
    "TypedStorage",
    "UntypedStorage",
    "_assert",
    "_assert_async",
    "_check",
    "_check_tensor_all",
    "_check_tensor_all_with",
    "_check_with",
    "_chunk_cat",
    "_is_all_true",
    "_native_batch_norm_legit",
    "_safe_softmax",
    "_sample_dirichlet",
    "_scatter_extreme",
    "_segment_reduce",
    "_softmax_backward_data",
    "_standard_gamma",
    "_standard_gamma_grad",
    "_unsafe_masked_index",
    "_unsafe_masked_index_put_accumulate",
    "abs",
    "abs_",
    "absolute",
    "absolute_",
    "accelerator",
    "acos",
    "acos_",
    "acosh",
    "acosh_",
    "adaptive_avg_pool1d",
    "add",
    "add_",
    "addbmm",
    "addbmm_",
    "addcdiv",
    "addcdiv_",
    "addcmul",
    "addcmul_",
    "addmm",
    "addmm_",
    "addmv",
    "addmv_",
    "addr",
    "addr_",
    "adjoint",
    "alias_copy",
    "all",
    "allclose",
    "amax",
    "amin",
    "aminmax",
    "amp",
    "angle",
    "any",
    "ao",
    "arange",
    "arccos",
    "arccos_",
    "arccosh",
    "arccosh_",
    "arcsin",
    "arcsin_",
    "arcsinh",
    "arcsinh_",
    "arctan",
    "arctan2",
    "arctan2_",
    "arctan_",
    "arctanh",
    "arctanh_",
    "are_deterministic_algorithms_enabled",
    "argmax",
    "argmin",
    "argsort",
    "argwhere",
    "as_strided",
    "as_strided_copy",
    "as_strided_scatter",
    "as_tensor",
    "asarray",
    "asin",
    "asin_",
    "asinh",
    "asinh_",
    "atan",
    "atan2",
    "atan2_",
    "atan_",
    "atanh",
    "atanh_",
    "atleast_1d",
    "atleast_2d",
    "atleast_3d",
    "autocast",
    "autograd",
    "avg_pool1d",
    "backends",
    "baddbmm",
    "baddbmm_",
    "bartlett_window",
    "batch_norm",
    "bernoulli",
    "bilinear",
    "bincount",
    "binomial",
    "bitwise_and",
    "bitwise_and_",
    "bitwise_left_shift",
    "bitwise_left_shift_",
    "bitwise_not",
    "bitwise_not_",
    "bitwise_or",
    "bitwise_or_",
    "bitwise_right_shift",
    "bitwise_right_shift_",
    "bitwise_xor",
    "bitwise_xor_",
    "blackman_window",
    "block_diag",
    "bmm",
    "broadcast_shapes",
    "broadcast_tensors",
    "broadcast_to",
    "bucketize",
    "cartesian_prod",
    "cat",
    "cdist",
    "ceil",
    "ceil_",
    "celu",
    "celu_",
    "chain_matmul",
    "channel_shuffle",
    "cholesky",
    "cholesky_inverse",
    "cholesky_solve",
    "chunk",
    "clamp",
    "clamp_",
    "clamp_max",
    "clamp_max_",
    "clamp_min",
    "clamp_min_",
    "clear_autocast_cache",
    "clip",
    "clip_",
    "clone",
    "column_stack",
    "combinations",
    "compile",
    "compiler",
    "complex",
    "concat",
    "concatenate",
    "cond",
    "conj",
    "conj_physical",
    "conj_physical_",
    "constant_pad_nd",
    "conv1d",
    "conv2d",
    "conv3d",
    "conv_transpose1d",
    "conv_transpose2d",
    "conv_transpose3d",
    "copysign",
    "copysign_",
    "corrcoef",
    "cos",
    "cos_",
    "cosh",
    "cosh_",
    "cosine_similarity",
    "count_nonzero",
    "cov",
    "cpu",
    "cross",
    "cuda",
    "cummax",
    "cummin",
    "cumprod",
    "cumprod_",
    "cumsum",
    "cumsum_",
    "cumulative_trapezoid",
    "default_generator",
    "deg2rad",
    "deg2rad_",
    "det",
    "detach",
    "detach_copy",
    "diag",
    "diag_embed",
    "diagflat",
    "diagonal",
    "diagonal_copy",
    "diagonal_scatter",
    "diff",
    "digamma",
    "digamma_",
    "dist",
    "distributed",
    "distributions",
    "div",
    "div_",
    "divide",
    "divide_",
    "dot",
    "dropout",
    "dsmm",
    "dsplit",
    "dstack",
    "einsum",
    "embedding",
    "empty",
    "empty_like",
    "empty_permuted",
    "empty_strided",
    "eq",
    "eq_",
    "equal",
    "erf",
    "erf_",
    "erfc",
    "erfc_",
    "erfinv",
    "erfinv_",
    "exp",
    "exp2",
    "exp2_",
    "exp_",
    "expand_copy",
    "expm1",
    "expm1_",
    "eye",
    "fft",
    "fill",
    "fill_",
    "fix",
    "fix_",
    "flatten",
    "flip",
    "fliplr",
    "flipud",
    "float_power",
    "float_power_",
    "floor",
    "floor_",
    "floor_divide",
    "floor_divide_",
    "fmax",
    "fmin",
    "fmod",
    "fmod_",
    "frac",
    "frac_",
    "frexp",
    "from_dlpack",
    "from_numpy",
    "frombuffer",
    "full",
    "full_like",
    "func",
    "functional",
    "futures",
    "fx",
    "gather",
    "gcd",
    "gcd_",
    "ge",
    "ge_",
    "geqrf",
    "ger",
    "get_autocast_dtype",
    "get_autocast_gpu_dtype",
    "get_device",
    "get_device_module",
    "get_float32_matmul_precision",
    "get_num_interop_threads",
    "get_num_threads",
    "get_rng_state",
    "gradient",
    "greater",
    "greater_",
    "greater_equal",
    "greater_equal_",
    "grid_sampler",
    "grid_sampler_2d",
    "grid_sampler_3d",
    "group_norm",
    "gt",
    "gt_",
    "hamming_window",
    "hann_window",
    "hardshrink",
    "hash_tensor",
    "heaviside",
    "heaviside_",
    "histc",
    "histogram",
    "histogramdd",
    "hsplit",
    "hstack",
    "hub",
    "hypot",
    "hypot_",
    "i0",
    "i0_",
    "igamma",
    "igamma_",
    "igammac",
    "igammac_",
    "imag",
    "index_add",
    "index_add_",
    "index_copy",
    "index_copy_",
    "index_fill",
    "index_fill_",
    "index_put",
    "index_put_",
    "index_reduce",
    "index_reduce_",
    "index_select",
    "initial_seed",
    "inner",
    "inverse",
    "is_autocast_cache_enabled",
    "is_autocast_enabled",
    "is_conj",
    "is_deterministic_algorithms_warn_only_enabled",
    "is_inference",
    "is_neg",
    "is_nonzero",
    "is_same_size",
    "is_signed",
    "isclose",
    "isfinite",
    "isfinite_",
    "isin",
    "isinf",
    "isinf_",
    "isnan",
    "isnan_",
    "isneginf",
    "isposinf",
    "isreal",
    "istft",
    "jit",
    "kaiser_window",
    "kron",
    "kthvalue",
    "layer_norm",
    "lcm",
    "lcm_",
    "ldexp",
    "ldexp_",
    "le",
    "le_",
    "lerp",
    "lerp_",
    "less",
    "less_",
    "less_equal",
    "less_equal_",
    "lgamma",
    "lgamma_",
    "library",
    "linalg",
    "linspace",
    "load",
    "lobpcg",
    "log",
    "log1p",
    "log1p_",
    "log2",
    "log2_",
    "log10",
    "log10_",
    "log_",
    "log_softmax",
    "logaddexp",
    "logaddexp2",
    "logcumsumexp",
    "logdet",
    "logical_and",
    "logical_and_",
    "logical_not",
    "logical_not_",
    "logical_or",
    "logical_or_",
    "logical_xor",
    "logical_xor_",
    "logit",
    "logit_",
    "logspace",
    "logsumexp",
    "lt",
    "lt_",
    "lu",
    "lu_solve",
    "lu_unpack",
    "manual_seed",
    "masked",
    "masked_fill",
    "masked_fill_",
    "masked_scatter",
    "masked_scatter_",
    "masked_select",
    "matmul",
    "matrix_exp",
    "matrix_power",
    "max",
    "max_pool1d",
    "max_pool2d",
    "max_pool3d",
    "maximum",
    "maximum_",
    "mean",
    "median",
    "meshgrid",
    "min",
    "minimum",
    "minimum_",
    "mm",
    "mode",
    "moveaxis",
    "movedim",
    "mps",
    "msort",
    "mul",
    "mul_",
    "multinomial",
    "multiply",
    "multiply_",
    "multiprocessing",
    "mv",
    "mvlgamma",
    "mvlgamma_",
    "nan_to_num",
    "nan_to_num_",
    "nanmean",
    "nanmedian",
    "nanquantile",
    "nansum",
    "narrow",
    "narrow_copy",
    "native_batch_norm",
    "native_group_norm",
    "native_layer_norm",
    "ne",
    "ne_",
    "neg",
    "neg_",
    "negative",
    "negative_",
    "nextafter",
    "nextafter_",
    "nn",
    "nonzero",
    "nonzero_static",
    "norm",
    "normal",
    "not_equal",
    "not_equal_",
    "ones",
    "ones_like",
    "onnx",
    "ops",
    "optim",
    "orgqr",
    "ormqr",
    "outer",
    "overrides",
    "pairwise_distance",
    "pca_lowrank",
    "pdist",
    "permute",
    "permute_copy",
    "pinverse",
    "pixel_shuffle",
    "pixel_unshuffle",
    "poisson",
    "polar",
    "polygamma",
    "polygamma_",
    "positive",
    "pow",
    "pow_",
    "prelu",
    "prod",
    "profiler",
    "put",
    "put_",
    "qr",
    "quantile",
    "quasirandom",
    "rad2deg",
    "rad2deg_",
    "rand",
    "rand_like",
    "randint",
    "randint_like",
    "randn",
    "randn_like",
    "random",
    "randperm",
    "range",
    "ravel",
    "real",
    "reciprocal",
    "reciprocal_",
    "relu",
    "relu_",
    "remainder",
    "remainder_",
    "renorm",
    "renorm_",
    "repeat_interleave",
    "reshape",
    "resize_as_",
    "resolve_conj",
    "resolve_neg",
    "result_type",
    "return_types",
    "rms_norm",
    "roll",
    "rot90",
    "round",
    "round_",
    "row_stack",
    "rrelu",
    "rsqrt",
    "rsqrt_",
    "rsub",
    "save",
    "scalar_tensor",
    "scatter",
    "scatter_",
    "scatter_add",
    "scatter_add_",
    "scatter_reduce",
    "scatter_reduce_",
    "searchsorted",
    "seed",
    "segment_reduce",
    "select",
    "select_copy",
    "select_scatter",
    "selu",
    "selu_",
    "serialization",
    "set_default_tensor_type",
    "set_float32_matmul_precision",
    "set_num_interop_threads",
    "set_num_threads",
    "set_printoptions",
    "set_rng_state",
    "sgn",
    "sgn_",
    "sigmoid",
    "sigmoid_",
    "sign",
    "sign_",
    "signal",
    "signbit",
    "signbit_",
    "sin",
    "sin_",
    "sinc",
    "sinc_",
    "sinh",
    "sinh_",
    "slice_copy",
    "slice_scatter",
    "slogdet",
    "softmax",
    "sort",
    "sparse",
    "sparse_coo_tensor",
    "sparse_csc_tensor",
    "sparse_csr_tensor",
    "special",
    "split",
    "split_copy",
    "split_with_sizes",
    "split_with_sizes_copy",
    "spmm",
    "sqrt",
    "sqrt_",
    "square",
    "square_",
    "squeeze",
    "squeeze_",
    "squeeze_copy",
    "stack",
    "std",
    "std_mean",
    "stft",
    "storage",
    "sub",
    "sub_",
    "subtract",
    "subtract_",
    "sum",
    "svd",
    "svd_lowrank",
    "swapaxes",
    "swapdims",
    "swapdims_",
    "t",
    "t_",
    "t_copy",
    "take",
    "take_along_dim",
    "tan",
    "tan_",
    "tanh",
    "tanh_",
    "tensor",
    "tensor_split",
    "tensordot",
    "testing",
    "threshold",
    "threshold_",
    "tile",
    "topk",
    "torch_version",
    "trace",
    "transpose",
    "transpose_",
    "transpose_copy",
    "trapezoid",
    "trapz",
    "triangular_solve",
    "tril",
    "tril_",
    "tril_indices",
    "triu",
    "triu_",
    "triu_indices",
    "true_divide",
    "true_divide_",
    "trunc",
    "trunc_",
    "typename",
    "types",
    "unbind",
    "unbind_copy",
    "unflatten",
    "unfold_copy",
    "unique",
    "unique_consecutive",
    "unravel_index",
    "unsafe_chunk",
    "unsafe_split",
    "unsqueeze",
    "unsqueeze_",
    "unsqueeze_copy",
    "use_deterministic_algorithms",
    "utils",
    "vander",
    "var",
    "var_mean",
    "vdot",
    "version",
    "view_as_complex",
    "view_as_real",
    "view_copy",
    "vmap",
    "vsplit",
    "vstack",
    "where",
    "xlogy",
    "xlogy_",
    "xpu",
    "zero_",
    "zeros",
    "zeros_like",
]

class BFloat16Tensor(Tensor): ...
class BoolTensor(Tensor): ...
class ByteTensor(Tensor): ...
class CharTensor(Tensor): ...
class ComplexDoubleTensor(Tensor): ...
class ComplexFloatTensor(Tensor): ...
class DoubleTensor(Tensor): ...
class FloatTensor(Tensor): ...
class HalfTensor(Tensor): ...
class IntTensor(Tensor): ...
class LongTensor(Tensor): ...
class ShortTensor(Tensor): ...

def _assert(condition: builtins.object, message: builtins.str) -> Any: ...
def _is_all_true(input: Tensor, *, out: Any = None) -> Tensor:
    """As `all`, but under `vmap` it covers every sample, so that a check can read it."""

def _sample_dirichlet(
    input: Tensor, generator: _Generator | None = None, *, out: Any = None
) -> Tensor:
    """Shares that sum to one along the last dimension, with these concentrations."""

def _scatter_extreme(
    input: Tensor,
    dim: builtins.int,
    index: Tensor,
    src: Any,
    reduce: builtins.str,
    *,
    out: Any = None,
) -> Tensor: ...
def _segment_reduce(
    data: Tensor,
    reduce: builtins.str,
    *,
    lengths: Tensor | None = None,
    offsets: Tensor | None = None,
    axis: builtins.int = 0,
    unsafe: builtins.bool = False,
    initial: builtins.float | None = None,
    out: Any = None,
) -> Tensor:
    """The "sum", "mean", "prod", "max" or "min" of each run of elements along `axis`."""

def _softmax_backward_data(
    grad_output: Tensor, output: Tensor, dim: builtins.int, input_dtype: _DType, *, out: Any = None
) -> Tensor: ...
def _standard_gamma(
    input: Tensor, generator: _Generator | None = None, *, out: Any = None
) -> Tensor:
    """Gamma samples of unit rate, differentiable in the shape."""

def _standard_gamma_grad(input: Tensor, output: Tensor, *, out: Any = None) -> Tensor:
    """The derivative of a gamma sample, `output`, by its shape."""

def abs(input: Tensor, *, out: Any = None) -> Tensor:
    """The size of each element, without its sign or phase."""

def abs_(input: Tensor) -> Tensor:
    """`abs`, in place."""

def absolute(input: Tensor, *, out: Any = None) -> Tensor:
    """The size of each element, without its sign or phase."""

def absolute_(input: Tensor) -> Tensor:
    """`abs`, in place."""

def acos(input: Tensor, *, out: Any = None) -> Tensor:
    """The angle in radians whose cosine is each element."""

def acos_(input: Tensor) -> Tensor:
    """`acos`, in place."""

def acosh(input: Tensor, *, out: Any = None) -> Tensor:
    """The inverse of `cosh`."""

def acosh_(input: Tensor) -> Tensor:
    """`acosh`, in place."""

def add(
    input: Any, other: Any, legacy_other: Any = None, *, alpha: Any = 1, out: Any = None
) -> Tensor:
    """`input + alpha * other`, element by element."""

def add_(input: Tensor, other: Any, legacy_other: Any = None, *, alpha: Any = 1) -> Tensor:
    """`add`, in place."""

def addbmm(
    input: Tensor, batch1: Tensor, batch2: Tensor, *, beta: Any = 1, alpha: Any = 1, out: Any = None
) -> Tensor:
    """`beta * input + alpha * bmm(batch1, batch2).sum(0)`."""

def addbmm_(
    input: Tensor, batch1: Tensor, batch2: Tensor, *, beta: Any = 1, alpha: Any = 1
) -> Tensor:
    """`addbmm`, in place."""

def addcdiv(
    input: Tensor,
    tensor1: Any,
    tensor2: Any,
    legacy: Any = None,
    *,
    value: Any = 1,
    out: Any = None,
) -> Tensor:
    """`input + value * tensor1 / tensor2`."""

def addcdiv_(
    input: Tensor, tensor1: Any, tensor2: Any, legacy: Any = None, *, value: Any = 1
) -> Tensor:
    """`addcdiv`, in place."""

def addcmul(
    input: Tensor,
    tensor1: Any,
    tensor2: Any,
    legacy: Any = None,
    *,
    value: Any = 1,
    out: Any = None,
) -> Tensor:
    """`input + value * tensor1 * tensor2`."""

def addcmul_(
    input: Tensor, tensor1: Any, tensor2: Any, legacy: Any = None, *, value: Any = 1
) -> Tensor:
    """`addcmul`, in place."""

def addmm(
    input: Tensor,
    mat1: Any,
    mat2: Any,
    *legacy: Tensor,
    beta: Any = 1,
    alpha: Any = 1,
    out: Any = None,
) -> Tensor:
    """`beta * input + alpha * (mat1 @ mat2)`."""

def addmm_(
    input: Tensor, mat1: Any, mat2: Any, *legacy: Tensor, beta: Any = 1, alpha: Any = 1
) -> Tensor:
    """`addmm`, in place."""

def addmv(
    input: Tensor, mat: Tensor, vec: Tensor, *, beta: Any = 1, alpha: Any = 1, out: Any = None
) -> Tensor:
    """`beta * input + alpha * (mat @ vec)`."""

def addmv_(input: Tensor, mat: Tensor, vec: Tensor, *, beta: Any = 1, alpha: Any = 1) -> Tensor:
    """`addmv`, in place."""

def addr(
    input: Tensor, vec1: Tensor, vec2: Tensor, *, beta: Any = 1, alpha: Any = 1, out: Any = None
) -> Tensor:
    """`beta * input + alpha * outer(vec1, vec2)`."""

def addr_(input: Tensor, vec1: Tensor, vec2: Tensor, *, beta: Any = 1, alpha: Any = 1) -> Tensor:
    """`addr`, in place."""

def adjoint(input: Tensor, *, out: Any = None) -> Tensor:
    """The conjugate transpose of the last two dimensions."""

def alias_copy(input: Tensor, *, out: Any = None) -> Tensor:
    """A copy of the tensor."""

def all(
    input: Tensor, dim: Any = None, keepdim: builtins.bool = False, *, out: Any = None
) -> Tensor:
    """Whether every element is nonzero, over `dim` or everything."""

def allclose(
    input: Tensor,
    other: Tensor,
    rtol: builtins.float = 1e-05,
    atol: builtins.float = 1e-08,
    equal_nan: builtins.bool = False,
) -> builtins.bool:
    """Whether `isclose` holds everywhere."""

def amax(
    input: Tensor, dim: Any = None, keepdim: builtins.bool = False, *, out: Any = None
) -> Tensor:
    """The largest value over one or more dimensions, with no indices."""

def amin(
    input: Tensor, dim: Any = None, keepdim: builtins.bool = False, *, out: Any = None
) -> Tensor:
    """The smallest value over one or more dimensions, with no indices."""

def aminmax(
    input: Tensor, *, dim: builtins.int | None = None, keepdim: builtins.bool = False
) -> Any:
    """The smallest and the largest value, over `dim` or everything."""

def angle(input: Tensor, *, out: Any = None) -> Tensor:
    """The phase of each element, in radians."""

def any(
    input: Tensor, dim: Any = None, keepdim: builtins.bool = False, *, out: Any = None
) -> Tensor:
    """Whether some element is nonzero, over `dim` or everything."""

def arange(
    start: Any = 0,
    end: Any = None,
    step: Any = 1,
    *,
    requires_grad: builtins.bool = False,
    dtype: Any = ...,
    layout: Any = ...,
    device: Any = ...,
    pin_memory: Any = ...,
    memory_format: Any = ...,
    size: Any = ...,
    out: Any = ...,
) -> Tensor:
    """The numbers from `start` up to but not including `end`, `step` apart."""

def arccos(input: Tensor, *, out: Any = None) -> Tensor:
    """The angle in radians whose cosine is each element."""

def arccos_(input: Tensor) -> Tensor:
    """`acos`, in place."""

def arccosh(input: Tensor, *, out: Any = None) -> Tensor:
    """The inverse of `cosh`."""

def arccosh_(input: Tensor) -> Tensor:
    """`acosh`, in place."""

def arcsin(input: Tensor, *, out: Any = None) -> Tensor:
    """The angle in radians whose sine is each element."""

def arcsin_(input: Tensor) -> Tensor:
    """`asin`, in place."""

def arcsinh(input: Tensor, *, out: Any = None) -> Tensor:
    """The inverse of `sinh`."""

def arcsinh_(input: Tensor) -> Tensor:
    """`asinh`, in place."""

def arctan(input: Tensor, *, out: Any = None) -> Tensor:
    """The angle in radians whose tangent is each element."""

def arctan2(input: Any, other: Any, *, out: Any = None) -> Tensor:
    """The angle in radians of the point with y = `input` and x = `other`."""

def arctan2_(input: Any, other: Any) -> Tensor:
    """`atan2`, in place."""

def arctan_(input: Tensor) -> Tensor:
    """`atan`, in place."""

def arctanh(input: Tensor, *, out: Any = None) -> Tensor:
    """The inverse of `tanh`."""

def arctanh_(input: Tensor) -> Tensor:
    """`atanh`, in place."""

def argmax(
    input: Tensor, dim: Any = None, keepdim: builtins.bool = False, *, out: Any = None
) -> Tensor:
    """The index of the largest value along `dim`, or in the flattened tensor."""

def argmin(
    input: Tensor, dim: Any = None, keepdim: builtins.bool = False, *, out: Any = None
) -> Tensor:
    """The index of the smallest value along `dim`, or in the flattened tensor."""

def argsort(
    input: Tensor,
    dim: builtins.int = -1,
    descending: builtins.bool = False,
    stable: builtins.bool | None = False,
    *,
    out: Any = None,
) -> Tensor:
    """The indices that put the elements along `dim` in order."""

def argwhere(input: Tensor, *, out: Any = None) -> Tensor:
    """The indices of the nonzero elements, a row for each."""

def as_strided(
    input: Tensor,
    size: Any,
    stride: Any,
    storage_offset: builtins.int | None = None,
    *,
    out: Any = None,
) -> Tensor:
    """A view of the same memory with any sizes, strides and offset."""

def as_strided_copy(
    input: Tensor,
    size: Any,
    stride: Any,
    storage_offset: builtins.int | None = None,
    *,
    out: Any = None,
) -> Tensor:
    """As `as_strided`, but a copy and no view."""

def as_strided_scatter(
    input: Tensor,
    src: Tensor,
    size: Sequence[builtins.int],
    stride: Sequence[builtins.int],
    storage_offset: builtins.int | None = None,
    *,
    out: Any = None,
) -> Tensor:
    """A copy with `src` in place of the view that `as_strided` would give."""

def as_tensor(data: Any, dtype: Any = None, device: Any = None, *, out: Any = None) -> Tensor:
    """`data` as a tensor, which shares its memory where dtype and device allow."""

def asarray(
    obj: Any,
    *,
    dtype: Any = None,
    device: Any = None,
    copy: builtins.bool | None = None,
    requires_grad: builtins.bool | None = None,
    out: Any = None,
) -> Tensor:
    """As `as_tensor`, with a choice of whether to copy. A buffer's bytes are read as `dtype`."""

def asin(input: Tensor, *, out: Any = None) -> Tensor:
    """The angle in radians whose sine is each element."""

def asin_(input: Tensor) -> Tensor:
    """`asin`, in place."""

def asinh(input: Tensor, *, out: Any = None) -> Tensor:
    """The inverse of `sinh`."""

def asinh_(input: Tensor) -> Tensor:
    """`asinh`, in place."""

def atan(input: Tensor, *, out: Any = None) -> Tensor:
    """The angle in radians whose tangent is each element."""

def atan2(input: Any, other: Any, *, out: Any = None) -> Tensor:
    """The angle in radians of the point with y = `input` and x = `other`."""

def atan2_(input: Any, other: Any) -> Tensor:
    """`atan2`, in place."""

def atan_(input: Tensor) -> Tensor:
    """`atan`, in place."""

def atanh(input: Tensor, *, out: Any = None) -> Tensor:
    """The inverse of `tanh`."""

def atanh_(input: Tensor) -> Tensor:
    """`atanh`, in place."""

@overload
def atleast_1d(tensor: Tensor, /) -> Tensor:
    """Each tensor with at least one dimension."""

@overload
def atleast_1d(tensors: Sequence[Tensor], /) -> tuple[Tensor, ...]:
    """Each tensor with at least one dimension."""

@overload
def atleast_1d(first: Tensor, second: Tensor, /, *others: Tensor) -> tuple[Tensor, ...]:
    """Each tensor with at least one dimension."""

@overload
def atleast_2d(tensor: Tensor, /) -> Tensor:
    """Each tensor with at least two dimensions."""

@overload
def atleast_2d(tensors: Sequence[Tensor], /) -> tuple[Tensor, ...]:
    """Each tensor with at least two dimensions."""

@overload
def atleast_2d(first: Tensor, second: Tensor, /, *others: Tensor) -> tuple[Tensor, ...]:
    """Each tensor with at least two dimensions."""

@overload
def atleast_3d(tensor: Tensor, /) -> Tensor:
    """Each tensor with at least three dimensions."""

@overload
def atleast_3d(tensors: Sequence[Tensor], /) -> tuple[Tensor, ...]:
    """Each tensor with at least three dimensions."""

@overload
def atleast_3d(first: Tensor, second: Tensor, /, *others: Tensor) -> tuple[Tensor, ...]:
    """Each tensor with at least three dimensions."""

def baddbmm(
    input: Tensor, batch1: Tensor, batch2: Tensor, *, beta: Any = 1, alpha: Any = 1, out: Any = None
) -> Tensor:
    """`beta * input + alpha * bmm(batch1, batch2)`."""

def baddbmm_(
    input: Tensor, batch1: Tensor, batch2: Tensor, *, beta: Any = 1, alpha: Any = 1
) -> Tensor:
    """`baddbmm`, in place."""

def bartlett_window(
    window_length: builtins.int,
    periodic: builtins.bool = True,
    *,
    dtype: Any = ...,
    layout: Any = ...,
    device: Any = ...,
    requires_grad: Any = ...,
    pin_memory: Any = ...,
    memory_format: Any = ...,
    size: Any = ...,
    out: Any = ...,
) -> Tensor:
    """A triangle that falls to 0 at its ends."""

def bernoulli(
    input: Tensor,
    p: builtins.float | None = None,
    *,
    generator: _Generator | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """1 with the probability in each element, and else 0."""

def bincount(
    input: Tensor, weights: Tensor | None = None, minlength: builtins.int = 0, *, out: Any = None
) -> Tensor:
    """How often each non-negative integer occurs, or the sum of its weights."""

def binomial(
    count: Tensor, prob: Tensor, generator: _Generator | None = None, *, out: Any = None
) -> Tensor:
    """The successes in `count` trials, for each count and probability."""

def bitwise_and(input: Any, other: Any, *, out: Any = None) -> Tensor:
    """`input & other`, for integers and bools."""

def bitwise_and_(input: Any, other: Any) -> Tensor:
    """`bitwise_and`, in place."""

def bitwise_left_shift(input: Any, other: Any, *, out: Any = None) -> Tensor:
    """`input << other`, for integers."""

def bitwise_left_shift_(input: Any, other: Any) -> Tensor:
    """`bitwise_left_shift`, in place."""

def bitwise_not(input: Tensor, *, out: Any = None) -> Tensor:
    """Each integer with its bits flipped, or each bool negated."""

def bitwise_not_(input: Tensor) -> Tensor:
    """`bitwise_not`, in place."""

def bitwise_or(input: Any, other: Any, *, out: Any = None) -> Tensor:
    """`input | other`, for integers and bools."""

def bitwise_or_(input: Any, other: Any) -> Tensor:
    """`bitwise_or`, in place."""

def bitwise_right_shift(input: Any, other: Any, *, out: Any = None) -> Tensor:
    """`input >> other`, for integers."""

def bitwise_right_shift_(input: Any, other: Any) -> Tensor:
    """`bitwise_right_shift`, in place."""

def bitwise_xor(input: Any, other: Any, *, out: Any = None) -> Tensor:
    """`input ^ other`, for integers and bools."""

def bitwise_xor_(input: Any, other: Any) -> Tensor:
    """`bitwise_xor`, in place."""

def blackman_window(
    window_length: builtins.int,
    periodic: builtins.bool = True,
    *,
    dtype: Any = ...,
    layout: Any = ...,
    device: Any = ...,
    requires_grad: Any = ...,
    pin_memory: Any = ...,
    memory_format: Any = ...,
    size: Any = ...,
    out: Any = ...,
) -> Tensor:
    """A window of three cosine terms, with low side lobes."""

def block_diag(*tensors: Tensor, out: Any = None) -> Tensor:
    """One matrix with these along its diagonal, and zeros elsewhere."""

def bmm(input: Tensor, mat2: Tensor, out_dtype: _DType | None = None, *, out: Any = None) -> Tensor:
    """The products of two equally long stacks of matrices."""

def broadcast_shapes(*shapes: Any) -> _Size:
    """The shape that tensors of these shapes broadcast to."""

def broadcast_tensors(*tensors: Tensor) -> builtins.tuple[Tensor, ...]:
    """Views of the tensors, all expanded to one shape."""

def broadcast_to(input: Tensor, size: Sequence[builtins.int], *, out: Any = None) -> Tensor:
    """A view that repeats the tensor to fill `size`."""

def bucketize(
    input: Tensor | builtins.complex,
    boundaries: Tensor,
    *,
    out_int32: builtins.bool = False,
    right: builtins.bool = False,
    out: Any = None,
) -> Tensor:
    """The number of the interval between `boundaries` that each element lies in."""

def cartesian_prod(*tensors: Tensor, out: Any = None) -> Tensor:
    """A row for each way to pick one element from each vector."""

def cat(tensors: Sequence[Tensor], dim: builtins.int = 0, *, out: Any = None) -> Tensor:
    """The tensors joined end to end along a dimension that they have."""

def cdist(
    x1: Tensor,
    x2: Tensor,
    p: builtins.float = 2.0,
    compute_mode: builtins.str = "use_mm_for_euclid_dist_if_necessary",
    *,
    out: Any = None,
) -> Tensor:
    """The `p`-norm distance from each row of one tensor to each row of the other."""

def ceil(input: Tensor, *, out: Any = None) -> Tensor:
    """Each element rounded up to a whole number."""

def ceil_(input: Tensor) -> Tensor:
    """`ceil`, in place."""

def chain_matmul(*matrices: Tensor, out: Any = None) -> Tensor:
    """The product of several matrices, in the cheapest order."""

def cholesky(input: Tensor, upper: builtins.bool = False, *, out: Any = None) -> Tensor:
    """The older `linalg.cholesky`."""

def cholesky_inverse(input: Tensor, upper: builtins.bool = False, *, out: Any = None) -> Tensor:
    """The inverse of a matrix, from its Cholesky factor."""

def cholesky_solve(
    input: Tensor, input2: Tensor, upper: builtins.bool = False, *, out: Any = None
) -> Tensor:
    """Solve for the right-hand side `input`, given the Cholesky factor `input2`."""

def chunk(
    input: Tensor, chunks: builtins.int, dim: builtins.int = 0
) -> builtins.tuple[Tensor, ...]:
    """Views of up to `chunks` parts of equal size along `dim`. The last may be smaller."""

def clamp(input: Tensor, min: Any = None, max: Any = None, *, out: Any = None) -> Tensor:
    """Each element held between `min` and `max`, either of which may be left out."""

def clamp_(input: Tensor, min: Any = None, max: Any = None) -> Tensor:
    """`clamp`, in place."""

def clamp_max(input: Tensor, max: Any, *, out: Any = None) -> Tensor:
    """Each element, lowered to `max` where it is higher."""

def clamp_max_(input: Tensor, max: Any) -> Tensor:
    """`clamp_max`, in place."""

def clamp_min(input: Tensor, min: Any, *, out: Any = None) -> Tensor:
    """Each element, raised to `min` where it is lower."""

def clamp_min_(input: Tensor, min: Any) -> Tensor:
    """`clamp_min`, in place."""

def clip(input: Tensor, min: Any = None, max: Any = None, *, out: Any = None) -> Tensor:
    """Each element held between `min` and `max`, either of which may be left out."""

def clip_(input: Tensor, min: Any = None, max: Any = None) -> Tensor:
    """`clamp`, in place."""

def clone(input: Tensor, *, memory_format: Any = None, out: Any = None) -> Tensor:
    """A copy with its own memory. Gradients flow back through it."""

def column_stack(tensors: Sequence[Tensor], *, out: Any = None) -> Tensor:
    """Vectors and matrices joined as the columns of one matrix."""

def combinations(
    input: Tensor, r: builtins.int = 2, with_replacement: builtins.bool = False, *, out: Any = None
) -> Tensor:
    """A row for each way to choose `r` elements of a vector."""

def complex(real: Tensor, imag: Tensor, *, out: Any = None) -> Tensor:
    """Complex numbers with these real and imaginary parts."""

def concat(tensors: Sequence[Tensor], dim: builtins.int = 0, *, out: Any = None) -> Tensor:
    """The tensors joined end to end along a dimension that they have."""

def concatenate(tensors: Sequence[Tensor], dim: builtins.int = 0, *, out: Any = None) -> Tensor:
    """The tensors joined end to end along a dimension that they have."""

def cond(
    pred: builtins.object,
    true_fn: Callable[..., Any],
    false_fn: Callable[..., Any],
    operands: Sequence[Any] = ...,
) -> Any:
    """Call one of two functions on `operands`, as `pred` decides."""

def conj(input: Tensor, *, out: Any = None) -> Tensor:
    """A view that shows the complex conjugate of each element."""

def conj_physical(input: Tensor, *, out: Any = None) -> Tensor:
    """The complex conjugate of each element, in new memory."""

def conj_physical_(input: Tensor) -> Tensor:
    """`conj_physical`, in place."""

def constant_pad_nd(
    input: Tensor, pad: Sequence[builtins.int], value: builtins.complex = 0, *, out: Any = None
) -> Tensor:
    """A copy with `value` added on both sides, from the last dimension backward."""

def copysign(input: Any, other: Any, *, out: Any = None) -> Tensor:
    """The size of `input` with the sign of `other`."""

def copysign_(input: Any, other: Any) -> Tensor:
    """`copysign`, in place."""

def corrcoef(input: Tensor, *, out: Any = None) -> Tensor:
    """The correlation matrix of variables that are the rows of `input`."""

def cos(input: Tensor, *, out: Any = None) -> Tensor:
    """The cosine of each element, given in radians."""

def cos_(input: Tensor) -> Tensor:
    """`cos`, in place."""

def cosh(input: Tensor, *, out: Any = None) -> Tensor:
    """The hyperbolic cosine of each element."""

def cosh_(input: Tensor) -> Tensor:
    """`cosh`, in place."""

def count_nonzero(
    input: Tensor, dim: builtins.int | Sequence[builtins.int] | None = None, *, out: Any = None
) -> Tensor:
    """How many elements are not zero, over `dim` or everything."""

def cov(
    input: Tensor,
    *,
    correction: builtins.int = 1,
    fweights: Tensor | None = None,
    aweights: Tensor | None = None,
    out: Any = None,
) -> Tensor:
    """The covariance matrix of variables that are the rows of `input`."""

def cross(
    input: Tensor, other: Tensor, dim: builtins.int | None = None, *, out: Any = None
) -> Tensor:
    """The cross product of vectors of length 3."""

def cummax(input: Tensor, dim: builtins.int, *, out: Any = None) -> ValuesAndIndices:
    """The largest element so far along `dim`, and its index."""

def cummin(input: Tensor, dim: builtins.int, *, out: Any = None) -> ValuesAndIndices:
    """The smallest element so far along `dim`, and its index."""

def cumprod(input: Tensor, dim: builtins.int, *, dtype: Any = None, out: Any = None) -> Tensor:
    """The running product along `dim`."""

def cumprod_(input: Tensor, dim: builtins.int, *, dtype: Any = None) -> Tensor:
    """`cumprod`, in place."""

def cumsum(input: Tensor, dim: builtins.int, *, dtype: Any = None, out: Any = None) -> Tensor:
    """The running total along `dim`."""

def cumsum_(input: Tensor, dim: builtins.int, *, dtype: Any = None) -> Tensor:
    """`cumsum`, in place."""

def cumulative_trapezoid(
    y: Tensor, x: Tensor | None = None, *, dx: Any = None, dim: builtins.int = -1, out: Any = None
) -> Tensor:
    """The running integral along `dim`, by the trapezoid rule."""

def deg2rad(input: Tensor, *, out: Any = None) -> Tensor:
    """Degrees as radians."""

def deg2rad_(input: Tensor) -> Tensor:
    """`deg2rad`, in place."""

def det(input: Tensor, *, out: Any = None) -> Tensor:
    """As `linalg.det`."""

def detach(input: Tensor, *, out: Any = None) -> Tensor:
    """The same memory, cut off from the graph."""

def detach_copy(input: Tensor, *, out: Any = None) -> Tensor:
    """As `detach`, but a copy and no view."""

def diag(input: Tensor, diagonal: builtins.int = 0, *, out: Any = None) -> Tensor:
    """The matrix with a vector on its diagonal, or the diagonal of a matrix."""

def diag_embed(
    input: Tensor,
    offset: builtins.int = 0,
    dim1: builtins.int = -2,
    dim2: builtins.int = -1,
    *,
    out: Any = None,
) -> Tensor:
    """Matrices that have the last dimension of `input` on their diagonals."""

def diagflat(input: Tensor, offset: builtins.int = 0, *, out: Any = None) -> Tensor:
    """The matrix with the flattened tensor on its diagonal."""

def diagonal(
    input: Tensor,
    offset: builtins.int = 0,
    dim1: builtins.int = 0,
    dim2: builtins.int = 1,
    *,
    out: Any = None,
) -> Tensor:
    """A view of the diagonal of two dimensions, which becomes the last one."""

def diagonal_copy(
    input: Tensor,
    offset: builtins.int = 0,
    dim1: builtins.int = 0,
    dim2: builtins.int = 1,
    *,
    out: Any = None,
) -> Tensor:
    """As `diagonal`, but a copy and no view."""

def diagonal_scatter(
    input: Tensor,
    src: Tensor,
    offset: builtins.int = 0,
    dim1: builtins.int = 0,
    dim2: builtins.int = 1,
    *,
    out: Any = None,
) -> Tensor:
    """A copy with `src` in place of the view that `diagonal` would give."""

def diff(
    input: Tensor,
    n: builtins.int = 1,
    dim: builtins.int = -1,
    prepend: Tensor | None = None,
    append: Tensor | None = None,
    *,
    out: Any = None,
) -> Tensor:
    """The differences between neighbours along `dim`, taken `n` times."""

def digamma(input: Tensor, *, out: Any = None) -> Tensor:
    """As `special.digamma`."""

def digamma_(input: Tensor) -> Tensor:
    """`digamma`, in place."""

def dist(input: Tensor, other: Tensor, p: builtins.float = 2, *, out: Any = None) -> Tensor:
    """The `p`-norm of `input - other`."""

def div(
    input: Any, other: Any, *, rounding_mode: builtins.str | None = None, out: Any = None
) -> Tensor:
    """`input / other`. `rounding_mode` may be "floor" or "trunc"."""

def div_(input: Tensor, other: Any, *, rounding_mode: builtins.str | None = None) -> Tensor:
    """`div`, in place."""

def divide(
    input: Any, other: Any, *, rounding_mode: builtins.str | None = None, out: Any = None
) -> Tensor:
    """`input / other`. `rounding_mode` may be "floor" or "trunc"."""

def divide_(input: Tensor, other: Any, *, rounding_mode: builtins.str | None = None) -> Tensor:
    """`div`, in place."""

def dot(input: Tensor, tensor: Tensor, *, out: Any = None) -> Tensor:
    """The sum of the products of two vectors' elements."""

def dsmm(mat1: Tensor, mat2: Tensor, *, out: Any = None) -> Tensor:
    """As `mm`."""

def dsplit(
    input: Tensor, indices_or_sections: builtins.int | Sequence[builtins.int] | Tensor
) -> builtins.tuple[Tensor, ...]:
    """`tensor_split` across the third dimension."""

def dstack(tensors: Sequence[Tensor], *, out: Any = None) -> Tensor:
    """The tensors joined along a third dimension."""

def einsum(*args: Any, out: Any = None) -> Tensor:
    """Sums of products, over the subscripts that the equation's result lacks."""

def empty(
    *sizes: Any,
    size: Any = None,
    requires_grad: builtins.bool = False,
    dtype: Any = ...,
    layout: Any = ...,
    device: Any = ...,
    pin_memory: Any = ...,
    memory_format: Any = ...,
    out: Any = ...,
) -> Tensor:
    """A tensor of this size with values not yet set. It takes `dtype` and `device`."""

def empty_like(
    input: Tensor,
    *,
    requires_grad: builtins.bool = False,
    dtype: Any = ...,
    layout: Any = ...,
    device: Any = ...,
    pin_memory: Any = ...,
    memory_format: Any = ...,
    size: Any = ...,
    out: Any = ...,
) -> Tensor:
    """As `empty`, with the shape, dtype and device of `input`."""

def empty_permuted(
    size: Sequence[builtins.int],
    physical_layout: Sequence[builtins.int],
    *,
    dtype: Any = ...,
    layout: Any = ...,
    device: Any = ...,
    requires_grad: Any = ...,
    pin_memory: Any = ...,
    memory_format: Any = ...,
    out: Any = ...,
) -> Tensor:
    """As `empty`, with the dimensions in memory in the given order."""

def empty_strided(
    size: Any,
    stride: Any,
    *,
    requires_grad: builtins.bool = False,
    dtype: Any = ...,
    layout: Any = ...,
    device: Any = ...,
    pin_memory: Any = ...,
    memory_format: Any = ...,
    out: Any = ...,
) -> Tensor:
    """As `empty`, with the given strides."""

def eq(input: Any, other: Any, *, out: Any = None) -> Tensor:
    """`input == other`, element by element."""

def eq_(input: Any, other: Any) -> Tensor:
    """`eq`, in place."""

def equal(input: Tensor, other: Tensor) -> builtins.bool:
    """Whether two tensors have the same shape and values."""

def erf(input: Tensor, *, out: Any = None) -> Tensor:
    """The error function of each element."""

def erf_(input: Tensor) -> Tensor:
    """`erf`, in place."""

def erfc(input: Tensor, *, out: Any = None) -> Tensor:
    """`1 - erf(input)`, accurate for large inputs."""

def erfc_(input: Tensor) -> Tensor:
    """`erfc`, in place."""

def erfinv(input: Tensor, *, out: Any = None) -> Tensor:
    """As `special.erfinv`."""

def erfinv_(input: Tensor) -> Tensor:
    """`erfinv`, in place."""

def exp(input: Tensor, *, out: Any = None) -> Tensor:
    """e to the power of each element."""

def exp2(input: Tensor, *, out: Any = None) -> Tensor:
    """2 to the power of each element."""

def exp2_(input: Tensor) -> Tensor:
    """`exp2`, in place."""

def exp_(input: Tensor) -> Tensor:
    """`exp`, in place."""

def expand_copy(input: Tensor, *sizes: Any, size: Any = None, out: Any = None) -> Tensor:
    """As `expand`, but a copy and no view."""

def expm1(input: Tensor, *, out: Any = None) -> Tensor:
    """`exp(input) - 1`, accurate near 0."""

def expm1_(input: Tensor) -> Tensor:
    """`expm1`, in place."""

def eye(
    n: builtins.int,
    m: builtins.int | None = None,
    *,
    dtype: _DType | None = None,
    layout: Any = ...,
    device: Any = ...,
    requires_grad: Any = ...,
    pin_memory: Any = ...,
    memory_format: Any = ...,
    size: Any = ...,
    out: Any = ...,
) -> Tensor:
    """A matrix with ones on its diagonal and zeros elsewhere."""

def fill(input: Tensor, value: Tensor | builtins.complex, *, out: Any = None) -> Tensor:
    """A tensor like `input`, with `value` everywhere."""

def fill_(input: Tensor, value: Any) -> Tensor:
    """Set every element to `value`, in place."""

def fix(input: Tensor, *, out: Any = None) -> Tensor:
    """Each element rounded toward zero to a whole number."""

def fix_(input: Tensor) -> Tensor:
    """`trunc`, in place."""

def flatten(
    input: Tensor, start_dim: builtins.int = 0, end_dim: builtins.int = -1, *, out: Any = None
) -> Tensor:
    """The dimensions from `start_dim` to `end_dim` merged into one."""

def flip(input: Tensor, *order: Any, dims: Any = None, out: Any = None) -> Tensor:
    """A copy with the order reversed along the given dimensions."""

def fliplr(input: Tensor, *, out: Any = None) -> Tensor:
    """A copy with the columns in reverse order."""

def flipud(input: Tensor, *, out: Any = None) -> Tensor:
    """A copy with the rows in reverse order."""

def float_power(
    input: Tensor | builtins.complex, exponent: Tensor | builtins.complex, *, out: Any = None
) -> Tensor:
    """`input ** exponent` in double precision."""

def float_power_(input: Tensor | builtins.complex, exponent: Tensor | builtins.complex) -> Tensor:
    """`float_power`, in place."""

def floor(input: Tensor, *, out: Any = None) -> Tensor:
    """Each element rounded down to a whole number."""

def floor_(input: Tensor) -> Tensor:
    """`floor`, in place."""

def floor_divide(input: Any, other: Any, *, out: Any = None) -> Tensor:
    """`input / other`, rounded down."""

def floor_divide_(input: Any, other: Any) -> Tensor:
    """`floor_divide`, in place."""

def fmax(input: Tensor, other: Tensor, *, out: Any = None) -> Tensor:
    """The larger of each pair of elements. NaN loses."""

def fmin(input: Tensor, other: Tensor, *, out: Any = None) -> Tensor:
    """The smaller of each pair of elements. NaN loses."""

def fmod(input: Any, other: Any, *, out: Any = None) -> Tensor:
    """What is left of `input` after dividing by `other`, with the sign of `input`."""

def fmod_(input: Any, other: Any) -> Tensor:
    """`fmod`, in place."""

def frac(input: Tensor, *, out: Any = None) -> Tensor:
    """What is left of each element after `trunc`."""

def frac_(input: Tensor) -> Tensor:
    """`frac`, in place."""

def frexp(input: Tensor) -> Any:
    """Each element as a mantissa between 0.5 and 1 in size, and a power of 2."""

def from_dlpack(ext_tensor: Any, *, out: Any = None) -> Tensor:
    """A tensor that shares the memory of another library's array."""

def from_numpy(array: Any, *, out: Any = None) -> Tensor:
    """A CPU tensor that shares the array's memory."""

def frombuffer(
    buffer: Any,
    *,
    dtype: _DType,
    count: builtins.int = -1,
    offset: builtins.int = 0,
    requires_grad: builtins.bool = False,
    out: Any = None,
) -> Tensor:
    """A vector that shares the memory of a bytes-like object."""

def full(
    size: Any,
    fill_value: Any,
    *,
    requires_grad: builtins.bool = False,
    dtype: Any = ...,
    layout: Any = ...,
    device: Any = ...,
    pin_memory: Any = ...,
    memory_format: Any = ...,
    out: Any = ...,
) -> Tensor:
    """A tensor of this size, filled with `fill_value`. It takes `dtype` and `device`."""

def full_like(
    input: Tensor,
    fill_value: Any,
    *,
    requires_grad: builtins.bool = False,
    dtype: Any = ...,
    layout: Any = ...,
    device: Any = ...,
    pin_memory: Any = ...,
    memory_format: Any = ...,
    size: Any = ...,
    out: Any = ...,
) -> Tensor:
    """`fill_value` everywhere, with the shape, dtype and device of `input`."""

def gather(
    input: Tensor,
    dim: builtins.int,
    index: Tensor,
    *,
    sparse_grad: builtins.bool = False,
    out: Any = None,
) -> Tensor:
    """Elements picked along `dim`: for dim 0, `out[i, j] = input[index[i, j], j]`."""

def gcd(input: Tensor, other: Tensor, *, out: Any = None) -> Tensor:
    """The greatest common divisor of each pair of integers."""

def gcd_(input: Tensor, other: Tensor) -> Tensor:
    """`gcd`, in place."""

def ge(input: Any, other: Any, *, out: Any = None) -> Tensor:
    """`input >= other`, element by element."""

def ge_(input: Any, other: Any) -> Tensor:
    """`ge`, in place."""

def geqrf(input: Tensor) -> Any:
    """A QR factorization, packed as reflectors and their scales."""

def ger(input: Tensor, vec2: Tensor, *, out: Any = None) -> Tensor:
    """The matrix of each element of one vector times each of the other."""

def get_device(input: Tensor) -> builtins.int:
    """0 for a tensor on the GPU, and -1 on the CPU."""

def gradient(
    input: Tensor,
    *,
    spacing: Any = None,
    dim: builtins.int | Sequence[builtins.int] | None = None,
    edge_order: builtins.int = 1,
) -> builtins.tuple[Tensor, ...]:
    """The slope of sampled values along each dimension, by central differences."""

def greater(input: Any, other: Any, *, out: Any = None) -> Tensor:
    """`input > other`, element by element."""

def greater_(input: Any, other: Any) -> Tensor:
    """`gt`, in place."""

def greater_equal(input: Any, other: Any, *, out: Any = None) -> Tensor:
    """`input >= other`, element by element."""

def greater_equal_(input: Any, other: Any) -> Tensor:
    """`ge`, in place."""

def gt(input: Any, other: Any, *, out: Any = None) -> Tensor:
    """`input > other`, element by element."""

def gt_(input: Any, other: Any) -> Tensor:
    """`gt`, in place."""

def hamming_window(
    window_length: builtins.int,
    periodic: builtins.bool = True,
    alpha: builtins.float = 0.54,
    beta: builtins.float = 0.46,
    *,
    dtype: Any = ...,
    layout: Any = ...,
    device: Any = ...,
    requires_grad: Any = ...,
    pin_memory: Any = ...,
    memory_format: Any = ...,
    size: Any = ...,
    out: Any = ...,
) -> Tensor:
    """A raised cosine that stays above 0 at its ends."""

def hann_window(
    window_length: builtins.int,
    periodic: builtins.bool = True,
    *,
    dtype: Any = ...,
    layout: Any = ...,
    device: Any = ...,
    requires_grad: Any = ...,
    pin_memory: Any = ...,
    memory_format: Any = ...,
    size: Any = ...,
    out: Any = ...,
) -> Tensor:
    """A raised cosine that falls to 0 at its ends."""

def hash_tensor(
    input: Tensor,
    dim: builtins.int | Sequence[builtins.int] = ...,
    *,
    keepdim: builtins.bool = False,
    mode: builtins.int = 0,
    out: Any = None,
) -> Tensor:
    """The xor of the elements' bits, after widening them to 64, as uint64."""

def heaviside(input: Tensor, values: Tensor, *, out: Any = None) -> Tensor:
    """0 for a negative element, 1 for a positive one, and `values` at 0."""

def heaviside_(input: Tensor, values: Tensor) -> Tensor:
    """`heaviside`, in place."""

def histc(
    input: Tensor,
    bins: builtins.int = 100,
    min: builtins.float = 0,
    max: builtins.float = 0,
    *,
    out: Any = None,
) -> Tensor:
    """The counts of elements in equal bins between `min` and `max`."""

def histogram(
    input: Tensor,
    bins: Any = 100,
    *,
    range: Any = ...,
    weight: Any = ...,
    density: Any = ...,
    out: Any = ...,
) -> Any:
    """histogram(input, bins, *, range=None, weight=None, density=False)"""

def histogramdd(
    input: Tensor,
    bins: Any,
    *,
    range: Sequence[builtins.float] | None = None,
    weight: Tensor | None = None,
    density: builtins.bool = False,
) -> Any:
    """The histogram of points with several coordinates, and the edges of its bins."""

def hsplit(
    input: Tensor, indices_or_sections: builtins.int | Sequence[builtins.int] | Tensor
) -> builtins.tuple[Tensor, ...]:
    """`tensor_split` across the columns."""

def hstack(tensors: Sequence[Tensor], *, out: Any = None) -> Tensor:
    """The tensors joined side by side."""

def hypot(input: Any, other: Any, *, out: Any = None) -> Tensor:
    """`sqrt(input**2 + other**2)`, without overflow on the way."""

def hypot_(input: Any, other: Any) -> Tensor:
    """`hypot`, in place."""

def i0(input: Tensor, *, out: Any = None) -> Tensor:
    """As `special.i0`."""

def i0_(input: Tensor) -> Tensor:
    """`i0`, in place."""

def igamma(input: Tensor, other: Tensor, *, out: Any = None) -> Tensor:
    """As `special.gammainc`."""

def igamma_(input: Tensor, other: Tensor) -> Tensor:
    """`igamma`, in place."""

def igammac(input: Tensor, other: Tensor, *, out: Any = None) -> Tensor:
    """As `special.gammaincc`."""

def igammac_(input: Tensor, other: Tensor) -> Tensor:
    """`igammac`, in place."""

def imag(input: Tensor, *, out: Any = None) -> Tensor:
    """A view of the imaginary parts."""

def index_add(
    input: Tensor,
    dim: builtins.int,
    index: Tensor,
    source: Tensor,
    *,
    alpha: Any = 1,
    out: Any = None,
) -> Tensor:
    """A copy with the slices of `source` added along `dim`, at the places in `index`."""

def index_add_(
    input: Tensor, dim: builtins.int, index: Tensor, source: Tensor, *, alpha: Any = 1
) -> Tensor:
    """`index_add`, in place."""

def index_copy(
    input: Tensor, dim: builtins.int, index: Tensor, source: Tensor, *, out: Any = None
) -> Tensor:
    """A copy with the slices of `source` written along `dim`, at the places in `index`."""

def index_copy_(input: Tensor, dim: builtins.int, index: Tensor, source: Tensor) -> Tensor:
    """`index_copy`, in place."""

def index_fill(
    input: Tensor,
    dim: builtins.int,
    index: Tensor,
    value: Tensor | builtins.complex,
    *,
    out: Any = None,
) -> Tensor:
    """A copy with `value` in the slices along `dim` that `index` names."""

def index_fill_(
    input: Tensor, dim: builtins.int, index: Tensor, value: Tensor | builtins.complex
) -> Tensor:
    """`index_fill`, in place."""

def index_put(
    input: Tensor,
    indices: Sequence[Tensor | None],
    values: Tensor,
    accumulate: builtins.bool = False,
    *,
    out: Any = None,
) -> Tensor:
    """A copy with `values` written, or added, at `input[indices]`."""

def index_put_(
    input: Tensor,
    indices: Sequence[Tensor | None],
    values: Tensor,
    accumulate: builtins.bool = False,
) -> Tensor:
    """`index_put`, in place."""

def index_reduce(
    input: Tensor,
    dim: builtins.int,
    index: Tensor,
    source: Tensor,
    reduce: builtins.str,
    *,
    include_self: builtins.bool = True,
    out: Any = None,
) -> Tensor:
    """As `index_add`, combining by "prod", "mean", "amax" or "amin"."""

def index_reduce_(
    input: Tensor,
    dim: builtins.int,
    index: Tensor,
    source: Tensor,
    reduce: builtins.str,
    *,
    include_self: builtins.bool = True,
) -> Tensor:
    """`index_reduce`, in place."""

def index_select(input: Tensor, dim: builtins.int, index: Tensor, *, out: Any = None) -> Tensor:
    """The slices along `dim` that the vector `index` names."""

def inner(input: Tensor, other: Tensor, *, out: Any = None) -> Tensor:
    """The sums of products over the last dimension of each."""

def inverse(input: Tensor, *, out: Any = None) -> Tensor:
    """As `linalg.inv`."""

def is_conj(input: Tensor) -> builtins.bool:
    """Whether it shows the conjugates of what is in its memory, as `conj`'s result does."""

def is_inference(input: Tensor) -> builtins.bool:
    """Whether its memory was made in `inference_mode`."""

def is_neg(input: Tensor) -> builtins.bool:
    """Whether it shows the negatives of what is in its memory, as a conjugate's `imag` does."""

def is_nonzero(input: Tensor) -> builtins.bool:
    """Whether the tensor's one element is not zero."""

def is_same_size(input: Tensor, other: Tensor) -> builtins.bool:
    """Whether two tensors have the same shape."""

def is_signed(input: Tensor) -> builtins.bool:
    """Whether the dtype can hold negative numbers."""

def isclose(
    input: Tensor,
    other: Tensor,
    rtol: builtins.float = 1e-05,
    atol: builtins.float = 1e-08,
    equal_nan: builtins.bool = False,
    *,
    out: Any = None,
) -> Tensor:
    """True where `abs(input - other) <= atol + rtol * abs(other)`."""

def isfinite(input: Tensor, *, out: Any = None) -> Tensor:
    """True where an element is neither infinite nor NaN."""

def isfinite_(input: Tensor) -> Tensor:
    """`isfinite`, in place."""

def isin(
    elements: Tensor | builtins.complex,
    test_elements: Tensor | builtins.complex,
    *,
    assume_unique: builtins.bool = False,
    invert: builtins.bool = False,
    out: Any = None,
) -> Tensor:
    """True where an element occurs among `test_elements`."""

def isinf(input: Tensor, *, out: Any = None) -> Tensor:
    """True where an element is infinite."""

def isinf_(input: Tensor) -> Tensor:
    """`isinf`, in place."""

def isnan(input: Tensor, *, out: Any = None) -> Tensor:
    """True where an element is NaN."""

def isnan_(input: Tensor) -> Tensor:
    """`isnan`, in place."""

def isneginf(input: Tensor, *, out: Any = None) -> Tensor:
    """True where an element is minus infinity."""

def isposinf(input: Tensor, *, out: Any = None) -> Tensor:
    """True where an element is plus infinity."""

def isreal(input: Tensor, *, out: Any = None) -> Tensor:
    """True where an element has no imaginary part."""

def istft(
    input: Tensor,
    n_fft: builtins.int,
    hop_length: builtins.int | None = None,
    win_length: builtins.int | None = None,
    window: Tensor | None = None,
    center: builtins.bool = True,
    normalized: builtins.bool = False,
    onesided: builtins.bool | None = None,
    length: builtins.int | None = None,
    return_complex: builtins.bool = False,
    *,
    out: Any = None,
) -> Tensor:
    """The signal whose `stft` this is."""

def kaiser_window(
    window_length: builtins.int,
    periodic: builtins.bool = True,
    beta: builtins.float = 12.0,
    *,
    dtype: Any = ...,
    layout: Any = ...,
    device: Any = ...,
    requires_grad: Any = ...,
    pin_memory: Any = ...,
    memory_format: Any = ...,
    size: Any = ...,
    out: Any = ...,
) -> Tensor:
    """A window whose `beta` trades the main lobe's width for lower side lobes."""

def kron(input: Tensor, other: Tensor, *, out: Any = None) -> Tensor:
    """The Kronecker product: a copy of `other` scaled by each element of `input`."""

def kthvalue(
    input: Tensor,
    k: builtins.int,
    dim: builtins.int = -1,
    keepdim: builtins.bool = False,
    *,
    out: Any = None,
) -> ValuesAndIndices:
    """The `k`th smallest element along `dim`, counted from 1, and its index."""

def lcm(input: Tensor, other: Tensor, *, out: Any = None) -> Tensor:
    """The least common multiple of each pair of integers."""

def lcm_(input: Tensor, other: Tensor) -> Tensor:
    """`lcm`, in place."""

def ldexp(input: Tensor, other: Tensor, *, out: Any = None) -> Tensor:
    """`input * 2**other`."""

def ldexp_(input: Tensor, other: Tensor) -> Tensor:
    """`ldexp`, in place."""

def le(input: Any, other: Any, *, out: Any = None) -> Tensor:
    """`input <= other`, element by element."""

def le_(input: Any, other: Any) -> Tensor:
    """`le`, in place."""

def lerp(input: Tensor, end: Tensor, weight: Any, *, out: Any = None) -> Tensor:
    """`input + weight * (end - input)`."""

def lerp_(input: Tensor, end: Tensor, weight: Any) -> Tensor:
    """`lerp`, in place."""

def less(input: Any, other: Any, *, out: Any = None) -> Tensor:
    """`input < other`, element by element."""

def less_(input: Any, other: Any) -> Tensor:
    """`lt`, in place."""

def less_equal(input: Any, other: Any, *, out: Any = None) -> Tensor:
    """`input <= other`, element by element."""

def less_equal_(input: Any, other: Any) -> Tensor:
    """`le`, in place."""

def lgamma(input: Tensor, *, out: Any = None) -> Tensor:
    """As `special.gammaln`."""

def lgamma_(input: Tensor) -> Tensor:
    """`lgamma`, in place."""

def linspace(
    start: Tensor | builtins.complex,
    end: Tensor | builtins.complex,
    steps: builtins.int,
    *,
    dtype: _DType | None = None,
    layout: Any = ...,
    device: Any = ...,
    requires_grad: Any = ...,
    pin_memory: Any = ...,
    memory_format: Any = ...,
    size: Any = ...,
    out: Any = ...,
) -> Tensor:
    """`steps` evenly spaced numbers, with both ends included."""

def lobpcg(
    A: Tensor,
    k: builtins.int | None = None,
    B: Tensor | None = None,
    X: Tensor | None = None,
    n: builtins.int | None = None,
    iK: Tensor | None = None,
    niter: builtins.int | None = None,
    tol: builtins.float | None = None,
    largest: builtins.bool | None = None,
    method: builtins.str | None = None,
    tracker: None = None,
    ortho_iparams: builtins.dict[builtins.str, builtins.int] | None = None,
    ortho_fparams: builtins.dict[builtins.str, builtins.float] | None = None,
    ortho_bparams: builtins.dict[builtins.str, builtins.bool] | None = None,
) -> builtins.tuple[Tensor, Tensor]:
    """The `k` largest or smallest eigenpairs of `A x = e B x`, found directly on dense matrices."""

def log(input: Tensor, *, out: Any = None) -> Tensor:
    """The natural logarithm of each element."""

def log10(input: Tensor, *, out: Any = None) -> Tensor:
    """The base-10 logarithm of each element."""

def log10_(input: Tensor) -> Tensor:
    """`log10`, in place."""

def log1p(input: Tensor, *, out: Any = None) -> Tensor:
    """`log(1 + input)`, accurate near 0."""

def log1p_(input: Tensor) -> Tensor:
    """`log1p`, in place."""

def log2(input: Tensor, *, out: Any = None) -> Tensor:
    """The base-2 logarithm of each element."""

def log2_(input: Tensor) -> Tensor:
    """`log2`, in place."""

def log_(input: Tensor) -> Tensor:
    """`log`, in place."""

def log_softmax(
    input: Tensor, dim: builtins.int, dtype: _DType | None = None, *, out: Any = None
) -> Tensor:
    """The logarithm of `softmax`, computed without underflow."""

def logaddexp(input: Tensor, other: Tensor, *, out: Any = None) -> Tensor:
    """`log(exp(input) + exp(other))`, without overflow."""

def logaddexp2(input: Tensor, other: Tensor, *, out: Any = None) -> Tensor:
    """`log2(2**input + 2**other)`, without overflow."""

def logcumsumexp(input: Tensor, dim: builtins.int, *, out: Any = None) -> Tensor:
    """`log(cumsum(exp(input)))` along `dim`, without overflow."""

def logdet(input: Tensor, *, out: Any = None) -> Tensor:
    """The logarithm of the determinant, or NaN where that is negative."""

def logical_and(input: Tensor, other: Tensor, *, out: Any = None) -> Tensor:
    """True where both are nonzero."""

def logical_and_(input: Tensor, other: Tensor) -> Tensor:
    """`logical_and`, in place."""

def logical_not(input: Tensor, *, out: Any = None) -> Tensor:
    """True where an element is zero."""

def logical_not_(input: Tensor) -> Tensor:
    """`logical_not`, in place."""

def logical_or(input: Tensor, other: Tensor, *, out: Any = None) -> Tensor:
    """True where either is nonzero."""

def logical_or_(input: Tensor, other: Tensor) -> Tensor:
    """`logical_or`, in place."""

def logical_xor(input: Tensor, other: Tensor, *, out: Any = None) -> Tensor:
    """True where exactly one is nonzero."""

def logical_xor_(input: Tensor, other: Tensor) -> Tensor:
    """`logical_xor`, in place."""

def logit(input: Tensor, eps: builtins.float | None = None, *, out: Any = None) -> Tensor:
    """The inverse of `sigmoid`. `eps` keeps the input that far from 0 and 1."""

def logit_(input: Tensor, eps: builtins.float | None = None) -> Tensor:
    """`logit`, in place."""

def logspace(
    start: Tensor | builtins.complex,
    end: Tensor | builtins.complex,
    steps: builtins.int,
    base: builtins.float = 10.0,
    *,
    dtype: _DType | None = None,
    layout: Any = ...,
    device: Any = ...,
    requires_grad: Any = ...,
    pin_memory: Any = ...,
    memory_format: Any = ...,
    size: Any = ...,
    out: Any = ...,
) -> Tensor:
    """`base` to the power of each number of a `linspace`."""

def logsumexp(
    input: Tensor,
    dim: builtins.int | Sequence[builtins.int] | None,
    keepdim: builtins.bool = False,
    *,
    out: Any = None,
) -> Tensor:
    """`log(sum(exp(input)))` over `dim`, without overflow."""

def lt(input: Any, other: Any, *, out: Any = None) -> Tensor:
    """`input < other`, element by element."""

def lt_(input: Any, other: Any) -> Tensor:
    """`lt`, in place."""

def lu(A: Tensor, pivot: builtins.bool = True, get_infos: builtins.bool = False) -> Any:
    """The older `linalg.lu_factor`."""

def lu_solve(b: Tensor, LU_data: Tensor, LU_pivots: Tensor, *, out: Any = None) -> Tensor:
    """The older `linalg.lu_solve`, with the right-hand side first."""

def lu_unpack(
    LU_data: Tensor,
    LU_pivots: Tensor,
    unpack_data: builtins.bool = True,
    unpack_pivots: builtins.bool = True,
) -> Any:
    """`P`, `L` and `U`, from what `linalg.lu_factor` packed."""

def masked_fill(input: Tensor, mask: Tensor, value: Any, *, out: Any = None) -> Tensor:
    """A copy with `value` wherever `mask` is true."""

def masked_fill_(input: Tensor, mask: Tensor, value: Any) -> Tensor:
    """`masked_fill`, in place."""

def masked_scatter(input: Tensor, mask: Tensor, source: Tensor, *, out: Any = None) -> Tensor:
    """A copy with the elements of `source`, in turn, wherever `mask` is true."""

def masked_scatter_(input: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    """`masked_scatter`, in place."""

def masked_select(input: Tensor, mask: Tensor, *, out: Any = None) -> Tensor:
    """A vector of the elements where `mask` is true. It waits for the GPU."""

def matmul(input: Tensor, other: Tensor, *, out: Any = None) -> Tensor:
    """`input @ other`, for vectors, matrices, and stacks of matrices that broadcast."""

def matrix_exp(A: Tensor, *, out: Any = None) -> Tensor:
    """As `linalg.matrix_exp`."""

def matrix_power(input: Tensor, n: builtins.int, *, out: Any = None) -> Tensor:
    """As `linalg.matrix_power`."""

@overload
def max(input: Tensor, *, out: Any = None) -> Tensor:
    """The largest element; with `dim`, values and indices; with a tensor, `maximum`."""

@overload
def max(input: Tensor, other: Tensor, *, out: Any = None) -> Tensor:
    """The largest element; with `dim`, values and indices; with a tensor, `maximum`."""

@overload
def max(
    input: Tensor, dim: builtins.int, keepdim: builtins.bool = False, *, out: Any = None
) -> ValuesAndIndices:
    """The largest element; with `dim`, values and indices; with a tensor, `maximum`."""

def maximum(input: Any, other: Any, *, out: Any = None) -> Tensor:
    """The larger of each pair of elements. NaN wins."""

def maximum_(input: Any, other: Any) -> Tensor:
    """`maximum`, in place."""

def mean(
    input: Tensor,
    dim: Any = None,
    keepdim: builtins.bool = False,
    *,
    dtype: Any = None,
    out: Any = None,
) -> Tensor:
    """The average over `dim`, or of everything."""

@overload
def median(input: Tensor, *, out: Any = None) -> Tensor:
    """The middle element, or the lower of two. With `dim`, values and indices."""

@overload
def median(
    input: Tensor, dim: builtins.int, keepdim: builtins.bool = False, *, out: Any = None
) -> ValuesAndIndices:
    """The middle element, or the lower of two. With `dim`, values and indices."""

def meshgrid(*tensors: Any, indexing: builtins.str | None = None) -> builtins.tuple[Tensor, ...]:
    """Each vector spread over the grid that all of them span."""

@overload
def min(input: Tensor, *, out: Any = None) -> Tensor:
    """The smallest element; with `dim`, values and indices; with a tensor, `minimum`."""

@overload
def min(input: Tensor, other: Tensor, *, out: Any = None) -> Tensor:
    """The smallest element; with `dim`, values and indices; with a tensor, `minimum`."""

@overload
def min(
    input: Tensor, dim: builtins.int, keepdim: builtins.bool = False, *, out: Any = None
) -> ValuesAndIndices:
    """The smallest element; with `dim`, values and indices; with a tensor, `minimum`."""

def minimum(input: Any, other: Any, *, out: Any = None) -> Tensor:
    """The smaller of each pair of elements. NaN wins."""

def minimum_(input: Any, other: Any) -> Tensor:
    """`minimum`, in place."""

def mm(input: Tensor, mat2: Tensor, out_dtype: _DType | None = None, *, out: Any = None) -> Tensor:
    """The product of two matrices."""

def mode(
    input: Tensor, dim: builtins.int = -1, keepdim: builtins.bool = False, *, out: Any = None
) -> ValuesAndIndices:
    """The commonest element along `dim`, and an index of it."""

def moveaxis(
    input: Tensor,
    source: builtins.int | Sequence[builtins.int],
    destination: builtins.int | Sequence[builtins.int],
    *,
    out: Any = None,
) -> Tensor:
    """A view with some dimensions moved, and the others in their old order."""

def movedim(
    input: Tensor,
    source: builtins.int | Sequence[builtins.int],
    destination: builtins.int | Sequence[builtins.int],
    *,
    out: Any = None,
) -> Tensor:
    """A view with some dimensions moved, and the others in their old order."""

def msort(input: Tensor, *, out: Any = None) -> Tensor:
    """The elements in order along the first dimension."""

def mul(input: Any, other: Any, *, out: Any = None) -> Tensor:
    """`input * other`, element by element."""

def mul_(input: Any, other: Any) -> Tensor:
    """`mul`, in place."""

def multinomial(
    input: Tensor,
    num_samples: builtins.int,
    replacement: builtins.bool = False,
    *,
    generator: _Generator | None = None,
    out: Any = None,
) -> Tensor:
    """Indices drawn in proportion to the weights in each row."""

def multiply(input: Any, other: Any, *, out: Any = None) -> Tensor:
    """`input * other`, element by element."""

def multiply_(input: Any, other: Any) -> Tensor:
    """`mul`, in place."""

def mv(input: Tensor, vec: Tensor, *, out: Any = None) -> Tensor:
    """The product of a matrix and a vector."""

def mvlgamma(input: Tensor, p: builtins.int, *, out: Any = None) -> Tensor:
    """As `special.multigammaln`."""

def mvlgamma_(input: Tensor, p: builtins.int) -> Tensor:
    """`mvlgamma`, in place."""

def nan_to_num(
    input: Tensor,
    nan: builtins.float | None = 0.0,
    posinf: builtins.float | None = None,
    neginf: builtins.float | None = None,
    *,
    out: Any = None,
) -> Tensor:
    """A copy with NaN and the infinities replaced by finite numbers."""

def nan_to_num_(
    input: Tensor,
    nan: builtins.float | None = 0.0,
    posinf: builtins.float | None = None,
    neginf: builtins.float | None = None,
) -> Tensor:
    """`nan_to_num`, in place."""

def nanmean(
    input: Tensor,
    dim: builtins.int | Sequence[builtins.int] | None = None,
    keepdim: builtins.bool = False,
    *,
    dtype: _DType | None = None,
    out: Any = None,
) -> Tensor:
    """As `mean`, leaving NaN out."""

@overload
def nanmedian(input: Tensor, *, out: Any = None) -> Tensor:
    """As `median`, leaving NaN out."""

@overload
def nanmedian(
    input: Tensor, dim: builtins.int, keepdim: builtins.bool = False, *, out: Any = None
) -> ValuesAndIndices:
    """As `median`, leaving NaN out."""

def nanquantile(
    input: Tensor,
    q: Tensor | builtins.float,
    dim: builtins.int | None = None,
    keepdim: builtins.bool = False,
    *,
    interpolation: builtins.str = "linear",
    out: Any = None,
) -> Tensor:
    """As `quantile`, leaving NaN out."""

def nansum(
    input: Tensor,
    dim: builtins.int | Sequence[builtins.int] | None = None,
    keepdim: builtins.bool = False,
    *,
    dtype: _DType | None = None,
    out: Any = None,
) -> Tensor:
    """As `sum`, leaving NaN out."""

def narrow(
    input: Tensor, dim: builtins.int, start: Any, length: builtins.int, *, out: Any = None
) -> Tensor:
    """A view of `length` slices along `dim`, from `start`."""

def narrow_copy(
    input: Tensor, dim: builtins.int, start: Any, length: builtins.int, *, out: Any = None
) -> Tensor:
    """As `narrow`, but a copy and no view."""

def ne(input: Any, other: Any, *, out: Any = None) -> Tensor:
    """`input != other`, element by element."""

def ne_(input: Any, other: Any) -> Tensor:
    """`ne`, in place."""

def neg(input: Tensor, *, out: Any = None) -> Tensor:
    """Each element with its sign reversed."""

def neg_(input: Tensor) -> Tensor:
    """`neg`, in place."""

def negative(input: Tensor, *, out: Any = None) -> Tensor:
    """Each element with its sign reversed."""

def negative_(input: Tensor) -> Tensor:
    """`neg`, in place."""

def nextafter(input: Tensor, other: Tensor, *, out: Any = None) -> Tensor:
    """The float that follows each element in the direction of `other`."""

def nextafter_(input: Tensor, other: Tensor) -> Tensor:
    """`nextafter`, in place."""

@overload
def nonzero(input: Tensor, *, as_tuple: Literal[False] = False, out: Any = None) -> Tensor:
    """The indices of the nonzero elements, a row for each. It waits for the GPU."""

@overload
def nonzero(input: Tensor, *, as_tuple: Literal[True]) -> tuple[Tensor, ...]:
    """The indices of the nonzero elements, a row for each. It waits for the GPU."""

def nonzero_static(
    input: Tensor, *, size: builtins.int, fill_value: builtins.int = -1, out: Any = None
) -> Tensor:
    """As `nonzero`, cut or padded to `size` rows."""

def norm(
    input: Tensor,
    p: builtins.float | builtins.str | None = "fro",
    dim: builtins.int | Sequence[builtins.int] | None = None,
    keepdim: builtins.bool = False,
    dtype: _DType | None = None,
    *,
    out: Any = None,
) -> Tensor:
    """The `p`-norm over `dim`, or of everything."""

def normal(
    mean: builtins.float | Tensor = 0.0,
    std: builtins.float | Tensor = 1.0,
    size: Any = None,
    *,
    generator: _Generator | None = None,
    dtype: Any = ...,
    layout: Any = ...,
    device: Any = ...,
    requires_grad: Any = ...,
    pin_memory: Any = ...,
    memory_format: Any = ...,
    out: Any = ...,
) -> Tensor:
    """Normal random numbers with these means and standard deviations."""

def not_equal(input: Any, other: Any, *, out: Any = None) -> Tensor:
    """`input != other`, element by element."""

def not_equal_(input: Any, other: Any) -> Tensor:
    """`ne`, in place."""

def ones(
    *sizes: Any,
    size: Any = None,
    requires_grad: builtins.bool = False,
    dtype: Any = ...,
    layout: Any = ...,
    device: Any = ...,
    pin_memory: Any = ...,
    memory_format: Any = ...,
    out: Any = ...,
) -> Tensor:
    """A tensor of this size, filled with 1. It takes `dtype` and `device`."""

def ones_like(
    input: Tensor,
    *,
    requires_grad: builtins.bool = False,
    dtype: Any = ...,
    layout: Any = ...,
    device: Any = ...,
    pin_memory: Any = ...,
    memory_format: Any = ...,
    size: Any = ...,
    out: Any = ...,
) -> Tensor:
    """Ones with the shape, dtype and device of `input`."""

def orgqr(input: Tensor, tau: Tensor, *, out: Any = None) -> Tensor:
    """As `linalg.householder_product`."""

def ormqr(
    input: Tensor,
    tau: Tensor,
    other: Tensor,
    left: builtins.bool = True,
    transpose: builtins.bool = False,
    *,
    out: Any = None,
) -> Tensor:
    """Multiply `other` by the orthogonal matrix that `geqrf` packed."""

def outer(input: Tensor, vec2: Tensor, *, out: Any = None) -> Tensor:
    """The matrix of each element of one vector times each of the other."""

def pca_lowrank(
    A: Tensor, q: builtins.int | None = None, center: builtins.bool = True, niter: builtins.int = 2
) -> builtins.tuple[Tensor, Tensor, Tensor]:
    """The `q` main components of a matrix's rows, by a randomized method."""

def permute(input: Tensor, *order: Any, dims: Any = None, out: Any = None) -> Tensor:
    """A view with the dimensions in the given order."""

def permute_copy(input: Tensor, *order: Any, dims: Any = None, out: Any = None) -> Tensor:
    """As `permute`, but a copy and no view."""

def pinverse(input: Tensor, rcond: builtins.float = 1e-15, *, out: Any = None) -> Tensor:
    """The older `linalg.pinv`."""

def poisson(input: Tensor, generator: _Generator | None = None, *, out: Any = None) -> Tensor:
    """A Poisson count for each rate."""

def polar(abs: Tensor, angle: Tensor, *, out: Any = None) -> Tensor:
    """Complex numbers with these sizes and phases."""

def polygamma(n: builtins.int, input: Tensor, *, out: Any = None) -> Tensor:
    """As `special.polygamma`."""

def polygamma_(input: Tensor, n: builtins.int) -> Tensor:
    """`polygamma`, in place."""

def positive(input: Tensor, *, out: Any = None) -> Tensor:
    """The tensor itself, as `+input`."""

def pow(input: Any, exponent: Any, *, out: Any = None) -> Tensor:
    """`input ** exponent`, element by element."""

def pow_(input: Any, exponent: Any) -> Tensor:
    """`pow`, in place."""

def prod(
    input: Tensor,
    dim: Any = None,
    keepdim: builtins.bool = False,
    *,
    dtype: Any = None,
    out: Any = None,
) -> Tensor:
    """The product over `dim`, or of everything."""

def put(
    input: Tensor,
    index: Tensor,
    source: Tensor,
    accumulate: builtins.bool = False,
    *,
    out: Any = None,
) -> Tensor:
    """A copy with `source` written, or added, at these positions of the flattened tensor."""

def put_(input: Tensor, index: Tensor, source: Tensor, accumulate: builtins.bool = False) -> Tensor:
    """`put`, in place."""

def qr(input: Tensor, some: builtins.bool = True) -> Any:
    """The older `linalg.qr`."""

def quantile(
    input: Tensor,
    q: Tensor | builtins.float,
    dim: builtins.int | None = None,
    keepdim: builtins.bool = False,
    *,
    interpolation: builtins.str = "linear",
    out: Any = None,
) -> Tensor:
    """The values below which the shares `q` of the elements lie."""

def rad2deg(input: Tensor, *, out: Any = None) -> Tensor:
    """Radians as degrees."""

def rad2deg_(input: Tensor) -> Tensor:
    """`rad2deg`, in place."""

def rand(
    *shape: Any,
    generator: _Generator | None = None,
    dtype: Any = ...,
    layout: Any = ...,
    device: Any = ...,
    requires_grad: Any = ...,
    pin_memory: Any = ...,
    memory_format: Any = ...,
    size: Any = ...,
    out: Any = ...,
) -> Tensor:
    """Uniform random numbers in [0, 1). It takes `dtype` and `device`."""

def rand_like(
    input: Tensor,
    *,
    generator: _Generator | None = None,
    dtype: Any = ...,
    layout: Any = ...,
    device: Any = ...,
    requires_grad: Any = ...,
    pin_memory: Any = ...,
    memory_format: Any = ...,
    size: Any = ...,
    out: Any = ...,
) -> Tensor:
    """As `rand`, with the shape, dtype and device of `input`."""

def randint(
    *arguments: Any,
    generator: _Generator | None = None,
    dtype: Any = ...,
    layout: Any = ...,
    device: Any = ...,
    requires_grad: Any = ...,
    pin_memory: Any = ...,
    memory_format: Any = ...,
    size: Any = ...,
    out: Any = ...,
    low: Any = ...,
    high: Any = ...,
) -> Tensor:
    """`randint([low,] high, size)`."""

def randint_like(
    input: Tensor,
    *bounds: Any,
    generator: _Generator | None = None,
    dtype: Any = ...,
    layout: Any = ...,
    device: Any = ...,
    requires_grad: Any = ...,
    pin_memory: Any = ...,
    memory_format: Any = ...,
    size: Any = ...,
    out: Any = ...,
    low: Any = ...,
    high: Any = ...,
) -> Tensor:
    """As `randint`, with the shape, dtype and device of `input`."""

def randn(
    *shape: Any,
    generator: _Generator | None = None,
    dtype: Any = ...,
    layout: Any = ...,
    device: Any = ...,
    requires_grad: Any = ...,
    pin_memory: Any = ...,
    memory_format: Any = ...,
    size: Any = ...,
    out: Any = ...,
) -> Tensor:
    """Standard normal random numbers. It takes `dtype` and `device`."""

def randn_like(
    input: Tensor,
    *,
    generator: _Generator | None = None,
    dtype: Any = ...,
    layout: Any = ...,
    device: Any = ...,
    requires_grad: Any = ...,
    pin_memory: Any = ...,
    memory_format: Any = ...,
    size: Any = ...,
    out: Any = ...,
) -> Tensor:
    """As `randn`, with the shape, dtype and device of `input`."""

def randperm(
    n: builtins.int,
    *,
    generator: _Generator | None = None,
    dtype: Any = ...,
    layout: Any = ...,
    device: Any = ...,
    requires_grad: Any = ...,
    pin_memory: Any = ...,
    memory_format: Any = ...,
    size: Any = ...,
    out: Any = ...,
) -> Tensor:
    """The integers from 0 to `n - 1` in random order."""

def range(
    start: builtins.float,
    end: builtins.float,
    step: builtins.float = 1,
    *,
    dtype: _DType | None = None,
    layout: Any = ...,
    device: Any = ...,
    requires_grad: Any = ...,
    pin_memory: Any = ...,
    memory_format: Any = ...,
    size: Any = ...,
    out: Any = ...,
) -> Tensor:
    """As `arange`, but it includes the end. Prefer `arange`."""

def ravel(input: Tensor, *, out: Any = None) -> Tensor:
    """All elements as one contiguous vector."""

def real(input: Tensor, *, out: Any = None) -> Tensor:
    """A view of the real parts."""

def reciprocal(input: Tensor, *, out: Any = None) -> Tensor:
    """1 over each element."""

def reciprocal_(input: Tensor) -> Tensor:
    """`reciprocal`, in place."""

def relu(input: Tensor, *, out: Any = None) -> Tensor:
    """Each element, or 0 where it is negative."""

def relu_(input: Tensor) -> Tensor:
    """`relu`, in place."""

def remainder(input: Any, other: Any, *, out: Any = None) -> Tensor:
    """`input % other`, which takes the sign of `other`."""

def remainder_(input: Any, other: Any) -> Tensor:
    """`remainder`, in place."""

def renorm(
    input: Tensor, p: builtins.float, dim: builtins.int, maxnorm: builtins.float, *, out: Any = None
) -> Tensor:
    """A copy in which no slice along `dim` has a `p`-norm above `maxnorm`."""

def renorm_(input: Tensor, p: builtins.float, dim: builtins.int, maxnorm: builtins.float) -> Tensor:
    """`renorm`, in place."""

def repeat_interleave(
    input: Tensor,
    repeats: Tensor | builtins.int | None = None,
    dim: builtins.int | None = None,
    *,
    output_size: builtins.int | None = None,
    out: Any = None,
) -> Tensor:
    """Each element or slice repeated where it stands."""

def reshape(input: Tensor, *sizes: Any, shape: Any = None, out: Any = None) -> Tensor:
    """The same elements in another shape, as a view if it can be. One size may be -1."""

def resize_as_(input: Tensor, the_template: Tensor, *, memory_format: Any = None) -> Tensor:
    """`resize_` to the shape of `the_template`."""

def resolve_conj(input: Tensor, *, out: Any = None) -> Tensor:
    """A plain copy of a conjugate view. Any other tensor is returned as it is."""

def resolve_neg(input: Tensor, *, out: Any = None) -> Tensor:
    """A plain copy of a negative view. Any other tensor is returned as it is."""

def result_type(tensor: Any, other: Any) -> _DType:
    """The dtype that arithmetic on these two gives."""

def roll(
    input: Tensor,
    shifts: builtins.int | Sequence[builtins.int],
    dims: builtins.int | Sequence[builtins.int] = ...,
    *,
    out: Any = None,
) -> Tensor:
    """The elements moved along `dims`, with those that fall off one end put at the other."""

def rot90(
    input: Tensor, k: builtins.int = 1, dims: Sequence[builtins.int] = ..., *, out: Any = None
) -> Tensor:
    """A copy turned by `k` quarter turns in the plane of two dimensions."""

def round(input: Tensor, *, decimals: builtins.int = 0, out: Any = None) -> Tensor:
    """Each element rounded to `decimals` places. A half goes to the even side."""

def round_(input: Tensor, *, decimals: builtins.int = 0) -> Tensor:
    """`round`, in place."""

def row_stack(tensors: Sequence[Tensor], *, out: Any = None) -> Tensor:
    """The tensors joined one below another."""

def rsqrt(input: Tensor, *, out: Any = None) -> Tensor:
    """1 over the square root of each element."""

def rsqrt_(input: Tensor) -> Tensor:
    """`rsqrt`, in place."""

def rsub(
    input: Tensor, other: Tensor | builtins.complex, *, alpha: builtins.complex = 1, out: Any = None
) -> Tensor:
    """`other - alpha * input`."""

def scalar_tensor(
    s: builtins.complex,
    *,
    dtype: _DType | None = None,
    layout: Any = ...,
    device: Any = ...,
    requires_grad: Any = ...,
    pin_memory: Any = ...,
    memory_format: Any = ...,
    size: Any = ...,
    out: Any = ...,
) -> Tensor:
    """A number as a tensor with no dimensions."""

def scatter(
    input: Tensor,
    dim: builtins.int,
    index: Tensor,
    src: Any = None,
    *,
    value: Any = ...,
    reduce: Any = ...,
    out: Any = ...,
) -> Tensor:
    """A copy with `src` written along `dim`: for dim 0, at `[index[i, j], j]`."""

def scatter_(
    input: Tensor,
    dim: builtins.int,
    index: Tensor,
    src: Any = None,
    *,
    value: Any = None,
    reduce: builtins.str | None = None,
) -> Tensor:
    """`scatter`, in place."""

def scatter_add(
    input: Tensor, dim: builtins.int, index: Tensor, src: Tensor, *, out: Any = None
) -> Tensor:
    """As `scatter`, but it adds `src` to what is there."""

def scatter_add_(input: Tensor, dim: builtins.int, index: Tensor, src: Tensor) -> Tensor:
    """`scatter_add`, in place."""

def scatter_reduce(
    input: Tensor,
    dim: builtins.int,
    index: Tensor,
    src: Tensor,
    reduce: builtins.str,
    *,
    include_self: builtins.bool = True,
    out: Any = None,
) -> Tensor:
    """As `scatter`, combining by "sum", "prod", "mean", "amax" or "amin"."""

def scatter_reduce_(
    input: Tensor,
    dim: builtins.int,
    index: Tensor,
    src: Tensor,
    reduce: builtins.str,
    *,
    include_self: builtins.bool = True,
) -> Tensor:
    """`scatter_reduce`, in place."""

def searchsorted(
    sorted_sequence: Tensor,
    input: Tensor | builtins.complex,
    *,
    out_int32: builtins.bool = False,
    right: builtins.bool = False,
    side: builtins.str | None = None,
    sorter: Tensor | None = None,
    out: Any = None,
) -> Tensor:
    """Where each value would go in a sorted sequence, to keep it sorted."""

def segment_reduce(
    data: Tensor,
    reduce: builtins.str,
    *,
    lengths: Tensor | None = None,
    offsets: Tensor | None = None,
    axis: builtins.int = 0,
    unsafe: builtins.bool = False,
    initial: builtins.float | None = None,
    out: Any = None,
) -> Tensor:
    """The "sum", "mean", "prod", "max" or "min" of each run of elements along `axis`."""

def select(input: Tensor, dim: builtins.int, index: builtins.int, *, out: Any = None) -> Tensor:
    """A view of one slice along `dim`, without that dimension."""

def select_copy(
    input: Tensor, dim: builtins.int, index: builtins.int, *, out: Any = None
) -> Tensor:
    """As `select`, but a copy and no view."""

def select_scatter(
    input: Tensor, src: Tensor, dim: builtins.int, index: builtins.int, *, out: Any = None
) -> Tensor:
    """A copy with `src` in place of the slice that `select` would give."""

def sgn(input: Tensor, *, out: Any = None) -> Tensor:
    """As `sign`, and for a complex element the one of size 1 with its phase."""

def sgn_(input: Tensor) -> Tensor:
    """`sgn`, in place."""

def sigmoid(input: Tensor, *, out: Any = None) -> Tensor:
    """`1 / (1 + exp(-input))`, which lies between 0 and 1."""

def sigmoid_(input: Tensor) -> Tensor:
    """`sigmoid`, in place."""

def sign(input: Tensor, *, out: Any = None) -> Tensor:
    """-1, 0 or 1, by the sign of each element."""

def sign_(input: Tensor) -> Tensor:
    """`sign`, in place."""

def signbit(input: Tensor, *, out: Any = None) -> Tensor:
    """True where an element's sign bit is set, as it is for -0.0."""

def signbit_(input: Tensor) -> Tensor:
    """`signbit`, in place."""

def sin(input: Tensor, *, out: Any = None) -> Tensor:
    """The sine of each element, given in radians."""

def sin_(input: Tensor) -> Tensor:
    """`sin`, in place."""

def sinc(input: Tensor, *, out: Any = None) -> Tensor:
    """`sin(pi * input) / (pi * input)`, and 1 at 0."""

def sinc_(input: Tensor) -> Tensor:
    """`sinc`, in place."""

def sinh(input: Tensor, *, out: Any = None) -> Tensor:
    """The hyperbolic sine of each element."""

def sinh_(input: Tensor) -> Tensor:
    """`sinh`, in place."""

def slice_copy(
    input: Tensor,
    dim: builtins.int = 0,
    start: builtins.int | None = None,
    end: builtins.int | None = None,
    step: builtins.int = 1,
    *,
    out: Any = None,
) -> Tensor:
    """A copy of `start:end:step` along `dim`."""

def slice_scatter(
    input: Tensor,
    src: Tensor,
    dim: builtins.int = 0,
    start: builtins.int | None = None,
    end: builtins.int | None = None,
    step: builtins.int = 1,
    *,
    out: Any = None,
) -> Tensor:
    """A copy with `src` in place of `start:end:step` along `dim`."""

def slogdet(input: Tensor) -> Any:
    """As `linalg.slogdet`."""

def softmax(
    input: Tensor, dim: builtins.int, dtype: _DType | None = None, *, out: Any = None
) -> Tensor:
    """Exponentials, scaled so that they sum to 1 along `dim`."""

def sort(
    input: Tensor,
    dim: builtins.int = -1,
    descending: builtins.bool = False,
    stable: builtins.bool | None = False,
    *,
    out: Any = None,
) -> ValuesAndIndices:
    """The elements along `dim` in order, and where each came from."""

def split(
    input: Tensor, split_size_or_sections: Any = None, dim: builtins.int = 0, **named: Any
) -> builtins.tuple[Tensor, ...]:
    """Views of consecutive parts along `dim`, of one size or of the listed sizes."""

def split_copy(
    input: Tensor, split_size_or_sections: Any = None, dim: builtins.int = 0, **named: Any
) -> builtins.tuple[Tensor, ...]:
    """As `split`, but a copy and no view."""

def split_with_sizes(
    input: Tensor, split_size_or_sections: Any = None, dim: builtins.int = 0, **named: Any
) -> builtins.tuple[Tensor, ...]:
    """Views of consecutive parts along `dim`, of one size or of the listed sizes."""

def split_with_sizes_copy(
    input: Tensor, split_size_or_sections: Any = None, dim: builtins.int = 0, **named: Any
) -> builtins.tuple[Tensor, ...]:
    """As `split_with_sizes`, but a copy and no view."""

def spmm(mat1: Tensor, mat2: Tensor, *, out: Any = None) -> Tensor:
    """As `mm`."""

def sqrt(input: Tensor, *, out: Any = None) -> Tensor:
    """The square root of each element."""

def sqrt_(input: Tensor) -> Tensor:
    """`sqrt`, in place."""

def square(input: Tensor, *, out: Any = None) -> Tensor:
    """Each element times itself."""

def square_(input: Tensor) -> Tensor:
    """`square`, in place."""

def squeeze(input: Tensor, dim: Any = None, *more: builtins.int, out: Any = None) -> Tensor:
    """A view without the dimensions of size 1, or without the named ones among them."""

def squeeze_(input: Tensor, dim: Any = None, *more: builtins.int) -> Tensor:
    """`squeeze`, in place."""

def squeeze_copy(input: Tensor, dim: Any = None, *more: builtins.int, out: Any = None) -> Tensor:
    """As `squeeze`, but a copy and no view."""

def stack(tensors: Sequence[Tensor], dim: builtins.int = 0, *, out: Any = None) -> Tensor:
    """Tensors of one shape, joined along a new dimension."""

def std(
    input: Tensor,
    dim: Any = None,
    unbiased: builtins.bool | None = None,
    keepdim: builtins.bool = False,
    *,
    correction: builtins.float | None = None,
    out: Any = None,
) -> Tensor:
    """The square root of `var`."""

def std_mean(
    input: Tensor,
    dim: Any = None,
    unbiased: builtins.bool | None = None,
    keepdim: builtins.bool = False,
    *,
    correction: builtins.float | None = None,
) -> tuple[Tensor, Tensor]:
    """The standard deviation and the mean."""

def stft(
    input: Tensor,
    n_fft: builtins.int,
    hop_length: builtins.int | None = None,
    win_length: builtins.int | None = None,
    window: Tensor | None = None,
    center: builtins.bool = True,
    pad_mode: builtins.str = "reflect",
    normalized: builtins.bool = False,
    onesided: builtins.bool | None = None,
    return_complex: builtins.bool | None = None,
    align_to_window: builtins.bool | None = None,
    *,
    out: Any = None,
) -> Tensor:
    """The Fourier transform of each of a signal's overlapping frames."""

def sub(input: Any, other: Any, *, alpha: Any = 1, out: Any = None) -> Tensor:
    """`input - alpha * other`, element by element."""

def sub_(input: Tensor, other: Any, legacy_other: Any = None, *, alpha: Any = 1) -> Tensor:
    """`sub`, in place."""

def subtract(input: Any, other: Any, *, alpha: Any = 1, out: Any = None) -> Tensor:
    """`input - alpha * other`, element by element."""

def subtract_(input: Tensor, other: Any, legacy_other: Any = None, *, alpha: Any = 1) -> Tensor:
    """`sub`, in place."""

def sum(
    input: Tensor,
    dim: Any = None,
    keepdim: builtins.bool = False,
    *,
    dtype: Any = None,
    out: Any = None,
) -> Tensor:
    """The total over `dim`, or of everything."""

def svd(input: Tensor, some: builtins.bool = True, compute_uv: builtins.bool = True) -> Any:
    """The older `linalg.svd`, which gives `V` and not its transpose."""

def svd_lowrank(
    A: Tensor, q: builtins.int | None = 6, niter: builtins.int | None = 2, M: Tensor | None = None
) -> builtins.tuple[Tensor, Tensor, Tensor]:
    """The `q` largest singular values and their vectors, by a randomized method."""

def swapaxes(input: Tensor, axis0: builtins.int, axis1: builtins.int, *, out: Any = None) -> Tensor:
    """A view with two dimensions exchanged."""

def swapdims(input: Tensor, dim0: builtins.int, dim1: builtins.int, *, out: Any = None) -> Tensor:
    """A view with two dimensions exchanged."""

def swapdims_(input: Tensor, dim0: builtins.int, dim1: builtins.int) -> Tensor:
    """`transpose`, in place."""

def t(input: Tensor, *, out: Any = None) -> Tensor:
    """A view of a matrix with rows and columns exchanged."""

def t_(input: Tensor) -> Tensor:
    """`t`, in place."""

def t_copy(input: Tensor, *, out: Any = None) -> Tensor:
    """As `t`, but a copy and no view."""

def take(input: Tensor, index: Tensor, *, out: Any = None) -> Tensor:
    """The elements at these positions of the flattened tensor."""

def take_along_dim(
    input: Tensor, indices: Tensor, dim: builtins.int | None = None, *, out: Any = None
) -> Tensor:
    """As `gather`, with indices that broadcast, such as `argsort` gives."""

def tan(input: Tensor, *, out: Any = None) -> Tensor:
    """The tangent of each element, given in radians."""

def tan_(input: Tensor) -> Tensor:
    """`tan`, in place."""

def tanh(input: Tensor, *, out: Any = None) -> Tensor:
    """The hyperbolic tangent of each element."""

def tanh_(input: Tensor) -> Tensor:
    """`tanh`, in place."""

def tensor(
    data: Any,
    *,
    dtype: Any = None,
    device: Any = None,
    requires_grad: builtins.bool = False,
    pin_memory: builtins.bool = False,
    out: Any = None,
) -> Tensor:
    """A new tensor with a copy of `data`: a number, nested lists, or an array."""

def tensor_split(
    input: Tensor,
    indices_or_sections: builtins.int | Sequence[builtins.int] | Tensor | None = None,
    dim: builtins.int = 0,
    *,
    indices: Sequence[builtins.int] | None = None,
    sections: builtins.int | None = None,
) -> builtins.tuple[Tensor, ...]:
    """Views of parts along `dim`: this many of them, or cut at these indices."""

def tensordot(a: Tensor, b: Tensor, dims: Any = 2, *, out: Any = None) -> Tensor:
    """The sums of products over paired dimensions of two tensors."""

def tile(
    input: Tensor, *sizes: Any, dims: Sequence[builtins.int] | None = None, out: Any = None
) -> Tensor:
    """The whole tensor repeated this many times along each of its last dimensions."""

def topk(
    input: Tensor,
    k: builtins.int,
    dim: builtins.int = -1,
    largest: builtins.bool = True,
    sorted: builtins.bool = True,
    *,
    out: Any = None,
) -> ValuesAndIndices:
    """The `k` largest or smallest elements along `dim`, and their indices."""

def trace(input: Tensor, *, out: Any = None) -> Tensor:
    """The sum of a matrix's diagonal."""

def transpose(input: Tensor, dim0: builtins.int, dim1: builtins.int, *, out: Any = None) -> Tensor:
    """A view with two dimensions exchanged."""

def transpose_(input: Tensor, dim0: builtins.int, dim1: builtins.int) -> Tensor:
    """`transpose`, in place."""

def transpose_copy(
    input: Tensor, dim0: builtins.int, dim1: builtins.int, *, out: Any = None
) -> Tensor:
    """As `transpose`, but a copy and no view."""

def trapezoid(
    y: Tensor, x: Tensor | None = None, *, dx: Any = None, dim: builtins.int = -1, out: Any = None
) -> Tensor:
    """The integral along `dim`, by the trapezoid rule."""

def trapz(
    y: Tensor, x: Tensor | None = None, *, dx: Any = None, dim: builtins.int = -1, out: Any = None
) -> Tensor:
    """The integral along `dim`, by the trapezoid rule."""

def triangular_solve(
    b: Tensor,
    A: Tensor,
    upper: builtins.bool = True,
    transpose: builtins.bool = False,
    unitriangular: builtins.bool = False,
) -> Any:
    """The older `linalg.solve_triangular`, with the right-hand side first."""

def tril(input: Tensor, diagonal: builtins.int = 0, *, out: Any = None) -> Tensor:
    """A copy with zeros above the given diagonal."""

def tril_(input: Tensor, diagonal: builtins.int = 0) -> Tensor:
    """`tril`, in place."""

def tril_indices(
    row: builtins.int,
    col: builtins.int,
    offset: builtins.int = 0,
    *,
    dtype: _DType | None = None,
    layout: Any = ...,
    device: Any = ...,
    requires_grad: Any = ...,
    pin_memory: Any = ...,
    memory_format: Any = ...,
    size: Any = ...,
    out: Any = ...,
) -> Tensor:
    """The rows and columns of a matrix's lower triangle."""

def triu(input: Tensor, diagonal: builtins.int = 0, *, out: Any = None) -> Tensor:
    """A copy with zeros below the given diagonal."""

def triu_(input: Tensor, diagonal: builtins.int = 0) -> Tensor:
    """`triu`, in place."""

def triu_indices(
    row: builtins.int,
    col: builtins.int,
    offset: builtins.int = 0,
    *,
    dtype: _DType | None = None,
    layout: Any = ...,
    device: Any = ...,
    requires_grad: Any = ...,
    pin_memory: Any = ...,
    memory_format: Any = ...,
    size: Any = ...,
    out: Any = ...,
) -> Tensor:
    """The rows and columns of a matrix's upper triangle."""

def true_divide(
    input: Any, other: Any, *, rounding_mode: builtins.str | None = None, out: Any = None
) -> Tensor:
    """`input / other`. `rounding_mode` may be "floor" or "trunc"."""

def true_divide_(input: Tensor, other: Any, *, rounding_mode: builtins.str | None = None) -> Tensor:
    """`div`, in place."""

def trunc(input: Tensor, *, out: Any = None) -> Tensor:
    """Each element rounded toward zero to a whole number."""

def trunc_(input: Tensor) -> Tensor:
    """`trunc`, in place."""

def typename(obj: builtins.object) -> Any:
    """The name of a tensor's legacy type, or of any other object's class."""

def unbind(input: Tensor, dim: builtins.int = 0) -> builtins.tuple[Tensor, ...]:
    """A view of each slice along `dim`."""

def unbind_copy(input: Tensor, dim: builtins.int = 0) -> builtins.tuple[Tensor, ...]:
    """As `unbind`, but a copy and no view."""

def unflatten(
    input: Tensor, dim: builtins.int, sizes: Sequence[builtins.int], *, out: Any = None
) -> Tensor:
    """A view with one dimension split into several."""

def unfold_copy(
    input: Tensor,
    dimension: builtins.int,
    size: builtins.int,
    step: builtins.int,
    *,
    out: Any = None,
) -> Tensor:
    """As `unfold`, but a copy and no view."""

def unique(
    input: Tensor,
    sorted: builtins.bool = True,
    return_inverse: builtins.bool = False,
    return_counts: builtins.bool = False,
    dim: builtins.int | None = None,
) -> Any:
    """The distinct elements or slices in order, and if asked their inverse and counts."""

def unique_consecutive(
    input: Tensor,
    return_inverse: builtins.bool = False,
    return_counts: builtins.bool = False,
    dim: builtins.int | None = None,
) -> Any:
    """As `unique`, but it only merges equal neighbours."""

def unravel_index(
    indices: Tensor, shape: builtins.int | Sequence[builtins.int]
) -> builtins.tuple[Tensor, ...]:
    """Positions in a flattened tensor of this shape, as an index for each dimension."""

def unsafe_chunk(
    input: Tensor, chunks: builtins.int, dim: builtins.int = 0
) -> builtins.tuple[Tensor, ...]:
    """Views of up to `chunks` parts of equal size along `dim`. The last may be smaller."""

def unsafe_split(
    input: Tensor, split_size_or_sections: Any = None, dim: builtins.int = 0, **named: Any
) -> builtins.tuple[Tensor, ...]:
    """Views of consecutive parts along `dim`, of one size or of the listed sizes."""

def unsqueeze(input: Tensor, dim: builtins.int, *, out: Any = None) -> Tensor:
    """A view with a new dimension of size 1 at `dim`."""

def unsqueeze_(input: Tensor, dim: builtins.int) -> Tensor:
    """`unsqueeze`, in place."""

def unsqueeze_copy(input: Tensor, dim: builtins.int, *, out: Any = None) -> Tensor:
    """As `unsqueeze`, but a copy and no view."""

def vander(
    x: Tensor, N: builtins.int | None = None, increasing: builtins.bool = False, *, out: Any = None
) -> Tensor:
    """The matrix whose columns are powers of a vector."""

def var(
    input: Tensor,
    dim: Any = None,
    unbiased: builtins.bool | None = None,
    keepdim: builtins.bool = False,
    *,
    correction: builtins.float | None = None,
    out: Any = None,
) -> Tensor:
    """The variance over `dim`, dividing by the count less `correction` (1 by default)."""

def var_mean(
    input: Tensor,
    dim: Any = None,
    unbiased: builtins.bool | None = None,
    keepdim: builtins.bool = False,
    *,
    correction: builtins.float | None = None,
) -> tuple[Tensor, Tensor]:
    """The variance and the mean."""

def vdot(input: Tensor, other: Tensor, *, out: Any = None) -> Tensor:
    """As `dot`, with the first vector conjugated."""

def view_as_complex(input: Tensor, *, out: Any = None) -> Tensor:
    """A view that takes the last dimension, of size 2, as real and imaginary parts."""

def view_as_real(input: Tensor, *, out: Any = None) -> Tensor:
    """A view with one more dimension, which holds each element's real and imaginary parts."""

def view_copy(
    input: Tensor, *sizes: Any, size: Any = None, dtype: _DType | None = None, out: Any = None
) -> Tensor:
    """As `view`, but a copy and no view."""

def vsplit(
    input: Tensor, indices_or_sections: builtins.int | Sequence[builtins.int] | Tensor
) -> builtins.tuple[Tensor, ...]:
    """`tensor_split` across the rows."""

def vstack(tensors: Sequence[Tensor], *, out: Any = None) -> Tensor:
    """The tensors joined one below another."""

@overload
def where(condition: Tensor) -> tuple[Tensor, ...]:
    """`input` where `condition` holds and else `other`. Alone, the indices where it holds."""

@overload
def where(
    condition: Tensor,
    input: Tensor | builtins.complex,
    other: Tensor | builtins.complex,
    *,
    out: Any = None,
) -> Tensor:
    """`input` where `condition` holds and else `other`. Alone, the indices where it holds."""

def xlogy(
    input: Tensor | builtins.complex, other: Tensor | builtins.complex, *, out: Any = None
) -> Tensor:
    """`input * log(other)`, and 0 where `input` is 0."""

def xlogy_(input: Tensor | builtins.complex, other: Tensor | builtins.complex) -> Tensor:
    """`xlogy`, in place."""

def zero_(input: Tensor) -> Tensor:
    """Set every element to 0, in place."""

def zeros(
    *sizes: Any,
    size: Any = None,
    requires_grad: builtins.bool = False,
    dtype: Any = ...,
    layout: Any = ...,
    device: Any = ...,
    pin_memory: Any = ...,
    memory_format: Any = ...,
    out: Any = ...,
) -> Tensor:
    """A tensor of this size, filled with 0. It takes `dtype` and `device`."""

def zeros_like(
    input: Tensor,
    *,
    requires_grad: builtins.bool = False,
    dtype: Any = ...,
    layout: Any = ...,
    device: Any = ...,
    pin_memory: Any = ...,
    memory_format: Any = ...,
    size: Any = ...,
    out: Any = ...,
) -> Tensor:
    """Zeros with the shape, dtype and device of `input`."""
