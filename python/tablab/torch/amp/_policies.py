"""Which ops autocast runs in which type. An op goes by the last part of its name."""

from __future__ import annotations

from enum import Enum, auto


class Policy(Enum):
    HALF = auto()
    FLOAT32 = auto()
    # The widest type among the operands.
    WIDEST = auto()
    # float32 for some of `pad`'s modes.
    PADDING = auto()
    # It is computed in float32, and its results get the half type.
    HALF_RESULTS = auto()
    # PyTorch composes it of other ops, and their policies apply.
    BY_PARTS = auto()
    REFUSED = auto()


_PRODUCTS = """
    conv1d conv2d conv3d conv_tbc conv_transpose1d conv_transpose2d conv_transpose3d prelu linear
    matmul __matmul__ __rmatmul__ mm bmm addmm addbmm baddbmm chain_matmul multi_dot vecdot
    scaled_dot_product_attention
"""
_LOSSES = """
    binary_cross_entropy_with_logits cosine_embedding_loss cross_entropy hinge_embedding_loss
    huber_loss kl_div l1_loss margin_ranking_loss mse_loss multi_margin_loss multilabel_margin_loss
    nll_loss poisson_nll_loss smooth_l1_loss soft_margin_loss triplet_margin_loss cdist prod
"""
_COMPOSED = """
    multi_head_attention_forward normalize softmin gumbel_softmax gaussian_nll_loss
    local_response_norm lp_pool1d lp_pool2d lp_pool3d multilabel_soft_margin_loss
    triplet_margin_with_distance_loss linear_cross_entropy
"""
_ON_GPU = {
    Policy.HALF: f"{_PRODUCTS} addmv addr mv einsum",
    Policy.FLOAT32: f"""{_LOSSES} ctc_loss
        acos asin cosh erfinv exp expm1 log log10 log2 log1p reciprocal rsqrt sinh tan pow square
        __pow__ __rpow__ __rtruediv__ softplus layer_norm rms_norm group_norm cosine_similarity
        dist pdist pairwise_distance renorm logsumexp interpolate upsample softmax log_softmax
        cumprod cumsum sum norm vector_norm matrix_norm
    """,
    Policy.WIDEST: "addcdiv addcmul atan2 bilinear cross dot vdot grid_sample tensordot",
    Policy.HALF_RESULTS: "RNN LSTM GRU RNNCell LSTMCell GRUCell",
    Policy.BY_PARTS: _COMPOSED,
    Policy.REFUSED: "binary_cross_entropy",
}
_ON_CPU = {
    Policy.HALF: _PRODUCTS,
    Policy.FLOAT32: f"""{_LOSSES} ctc_loss binary_cross_entropy
        avg_pool3d adaptive_avg_pool3d adaptive_max_pool3d max_pool3d fractional_max_pool2d
        fractional_max_pool3d max_unpool1d max_unpool2d max_unpool3d grid_sample polar quantile
        nanquantile trace view_as_complex stft fft fft2 fftn ifft ifft2 ifftn rfft rfft2 rfftn
        irfft irfft2 irfftn hfft ihfft cholesky cholesky_ex cholesky_inverse cholesky_solve geqrf
        inverse inv inv_ex lu_solve orgqr ormqr pinverse qr svd svdvals triangular_solve cond eig
        eigh eigvals eigvalsh householder_product lstsq matrix_rank solve tensorinv tensorsolve
        lu grid_sampler_2d grid_sampler_3d GRU GRUCell LSTMCell
    """,
    Policy.WIDEST: "index_copy",
    Policy.PADDING: "pad",
    Policy.HALF_RESULTS: "RNN LSTM RNNCell cov corrcoef pinv",
    Policy.BY_PARTS: f"{_COMPOSED} einsum tensordot",
}

# By whether the operands are on the GPU.
POLICIES = [
    {name: policy for policy, names in table.items() for name in names.split()}
    for table in (_ON_CPU, _ON_GPU)
]
