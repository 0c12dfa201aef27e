# Written by packaging/write_stubs.py. Do not edit.
import builtins
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple, Self, overload
from typing import SupportsIndex as _SupportsIndex

from tablab._engine.dtypes import DType as _DType
from tablab.torch._device import layout as _layout
from tablab.torch._graph import HookHandle as _HookHandle
from tablab.torch._graph import Node as _Node
from tablab.torch._random.generator import Generator as _Generator
from tablab.torch._tensor import Tensor
from tablab.torch.storage import TypedStorage as _TypedStorage
from tablab.torch.storage import UntypedStorage as _UntypedStorage

class ValuesAndIndices(NamedTuple):
    values: Tensor
    indices: Tensor

class Methods:
    @property
    def H(self) -> Tensor:
        """The conjugate transpose of a matrix."""
    @property
    def T(self) -> Tensor:
        """A view with the dimensions in reverse order."""
    def __abs__(self) -> Tensor: ...
    def __add__(self, other: Any) -> Tensor: ...
    def __and__(self, other: Any) -> Tensor: ...
    def __array__(self, dtype: Any = None, copy: builtins.bool | None = None) -> Any: ...
    def __array_wrap__(self, array: Any, *context: Any) -> Tensor: ...
    def __deepcopy__(self, memo: builtins.dict[builtins.int, Any]) -> Any: ...
    def __dlpack__(self, **options: Any) -> Any: ...
    def __dlpack_device__(self) -> Any: ...
    def __eq__(self, other: Any) -> Tensor:  # type: ignore[override]
        ...
    def __floordiv__(self, other: Any) -> Tensor: ...
    def __ge__(self, other: Any) -> Tensor: ...
    def __getitem__(self, key: Any) -> Tensor: ...
    def __gt__(self, other: Any) -> Tensor: ...
    def __iadd__(self, other: Any) -> Self: ...
    def __iand__(self, other: Any) -> Tensor: ...
    def __ifloordiv__(self, other: Any) -> Self: ...
    def __ilshift__(self, other: Any) -> Tensor: ...
    def __imod__(self, other: Any) -> Self: ...
    def __imul__(self, other: Any) -> Self: ...
    def __invert__(self) -> Tensor: ...
    def __ior__(self, other: Any) -> Tensor: ...
    def __ipow__(self, other: Any) -> Self: ...
    def __irshift__(self, other: Any) -> Tensor: ...
    def __isub__(self, other: Any) -> Self: ...
    def __itruediv__(self, other: Any) -> Self: ...
    def __ixor__(self, other: Any) -> Tensor: ...
    def __le__(self, other: Any) -> Tensor: ...
    def __lshift__(self, other: Any) -> Tensor: ...
    def __lt__(self, other: Any) -> Tensor: ...
    def __matmul__(self, other: Any) -> Tensor: ...
    def __mod__(self, other: Any) -> Tensor: ...
    def __mul__(self, other: Any) -> Tensor: ...
    def __ne__(self, other: Any) -> Tensor:  # type: ignore[override]
        ...
    def __neg__(self) -> Tensor: ...
    def __or__(self, other: Any) -> Tensor: ...
    def __pos__(self) -> Tensor: ...
    def __pow__(self, other: Any) -> Tensor: ...
    def __radd__(self, other: Any) -> Tensor: ...
    def __rand__(self, other: Any) -> Tensor: ...
    def __rdiv__(self, other: Any) -> Tensor: ...
    def __reduce_ex__(self, protocol: _SupportsIndex) -> Any: ...
    def __repr__(self) -> builtins.str: ...
    def __rfloordiv__(self, other: Any) -> Tensor: ...
    def __rlshift__(self, other: Any) -> Tensor: ...
    def __rmatmul__(self, other: Any) -> Tensor: ...
    def __rmod__(self, other: Any) -> Tensor: ...
    def __rmul__(self, other: Any) -> Tensor: ...
    def __ror__(self, other: Any) -> Tensor: ...
    def __rpow__(self, other: Any) -> Tensor: ...
    def __rrshift__(self, other: Any) -> Tensor: ...
    def __rshift__(self, other: Any) -> Tensor: ...
    def __rsub__(self, other: Any) -> Tensor: ...
    def __rtruediv__(self, other: Any) -> Tensor: ...
    def __rxor__(self, other: Any) -> Tensor: ...
    def __setitem__(self, key: Any, value: Any) -> None: ...
    def __sub__(self, other: Any) -> Tensor: ...
    def __truediv__(self, other: Any) -> Tensor: ...
    def __xor__(self, other: Any) -> Tensor: ...
    def _engine_array(self) -> Any:
        """How `tablab.numpy` comes to share this tensor's memory."""
    def _is_all_true(self) -> Tensor:
        """As `all`, but under `vmap` it covers every sample, so that a check can read it."""
    def abs(self) -> Tensor:
        """The size of each element, without its sign or phase."""
    def abs_(self) -> Tensor:
        """`abs`, in place."""
    def absolute(self) -> Tensor:
        """The size of each element, without its sign or phase."""
    def absolute_(self) -> Tensor:
        """`abs`, in place."""
    def acos(self) -> Tensor:
        """The angle in radians whose cosine is each element."""
    def acos_(self) -> Tensor:
        """`acos`, in place."""
    def acosh(self) -> Tensor:
        """The inverse of `cosh`."""
    def acosh_(self) -> Tensor:
        """`acosh`, in place."""
    def add(self, other: Any, legacy_other: Any = None, *, alpha: Any = 1) -> Self:
        """`input + alpha * other`, element by element."""
    def add_(self, other: Any, legacy_other: Any = None, *, alpha: Any = 1) -> Tensor:
        """`add`, in place."""
    def addbmm(self, batch1: Tensor, batch2: Tensor, *, beta: Any = 1, alpha: Any = 1) -> Tensor:
        """`beta * input + alpha * bmm(batch1, batch2).sum(0)`."""
    def addbmm_(self, batch1: Tensor, batch2: Tensor, *, beta: Any = 1, alpha: Any = 1) -> Tensor:
        """`addbmm`, in place."""
    def addcdiv(self, tensor1: Any, tensor2: Any, legacy: Any = None, *, value: Any = 1) -> Tensor:
        """`input + value * tensor1 / tensor2`."""
    def addcdiv_(self, tensor1: Any, tensor2: Any, legacy: Any = None, *, value: Any = 1) -> Tensor:
        """`addcdiv`, in place."""
    def addcmul(self, tensor1: Any, tensor2: Any, legacy: Any = None, *, value: Any = 1) -> Tensor:
        """`input + value * tensor1 * tensor2`."""
    def addcmul_(self, tensor1: Any, tensor2: Any, legacy: Any = None, *, value: Any = 1) -> Tensor:
        """`addcmul`, in place."""
    def addmm(self, mat1: Any, mat2: Any, *legacy: Tensor, beta: Any = 1, alpha: Any = 1) -> Tensor:
        """`beta * input + alpha * (mat1 @ mat2)`."""
    def addmm_(
        self, mat1: Any, mat2: Any, *legacy: Tensor, beta: Any = 1, alpha: Any = 1
    ) -> Tensor:
        """`addmm`, in place."""
    def addmv(self, mat: Tensor, vec: Tensor, *, beta: Any = 1, alpha: Any = 1) -> Tensor:
        """`beta * input + alpha * (mat @ vec)`."""
    def addmv_(self, mat: Tensor, vec: Tensor, *, beta: Any = 1, alpha: Any = 1) -> Tensor:
        """`addmv`, in place."""
    def addr(self, vec1: Tensor, vec2: Tensor, *, beta: Any = 1, alpha: Any = 1) -> Tensor:
        """`beta * input + alpha * outer(vec1, vec2)`."""
    def addr_(self, vec1: Tensor, vec2: Tensor, *, beta: Any = 1, alpha: Any = 1) -> Tensor:
        """`addr`, in place."""
    def adjoint(self) -> Tensor:
        """The conjugate transpose of the last two dimensions."""
    def all(self, dim: Any = None, keepdim: builtins.bool = False) -> Tensor:
        """Whether every element is nonzero, over `dim` or everything."""
    def allclose(
        self,
        other: Tensor,
        rtol: builtins.float = 1e-05,
        atol: builtins.float = 1e-08,
        equal_nan: builtins.bool = False,
    ) -> builtins.bool:
        """Whether `isclose` holds everywhere."""
    def amax(self, dim: Any = None, keepdim: builtins.bool = False) -> Tensor:
        """The largest value over one or more dimensions, with no indices."""
    def amin(self, dim: Any = None, keepdim: builtins.bool = False) -> Tensor:
        """The smallest value over one or more dimensions, with no indices."""
    def aminmax(self, *, dim: builtins.int | None = None, keepdim: builtins.bool = False) -> Any:
        """The smallest and the largest value, over `dim` or everything."""
    def angle(self) -> Tensor:
        """The phase of each element, in radians."""
    def any(self, dim: Any = None, keepdim: builtins.bool = False) -> Tensor:
        """Whether some element is nonzero, over `dim` or everything."""
    def apply_(self, function: Callable[[Any], Any]) -> Tensor:
        """Replace each element by what a Python function gives for it."""
    def arccos(self) -> Tensor:
        """The angle in radians whose cosine is each element."""
    def arccos_(self) -> Tensor:
        """`acos`, in place."""
    def arccosh(self) -> Tensor:
        """The inverse of `cosh`."""
    def arccosh_(self) -> Tensor:
        """`acosh`, in place."""
    def arcsin(self) -> Tensor:
        """The angle in radians whose sine is each element."""
    def arcsin_(self) -> Tensor:
        """`asin`, in place."""
    def arcsinh(self) -> Tensor:
        """The inverse of `sinh`."""
    def arcsinh_(self) -> Tensor:
        """`asinh`, in place."""
    def arctan(self) -> Tensor:
        """The angle in radians whose tangent is each element."""
    def arctan2(self, other: Any) -> Tensor:
        """The angle in radians of the point with y = `input` and x = `other`."""
    def arctan2_(self, other: Any) -> Tensor:
        """`atan2`, in place."""
    def arctan_(self) -> Tensor:
        """`atan`, in place."""
    def arctanh(self) -> Tensor:
        """The inverse of `tanh`."""
    def arctanh_(self) -> Tensor:
        """`atanh`, in place."""
    def argmax(self, dim: Any = None, keepdim: builtins.bool = False) -> Tensor:
        """The index of the largest value along `dim`, or in the flattened tensor."""
    def argmin(self, dim: Any = None, keepdim: builtins.bool = False) -> Tensor:
        """The index of the smallest value along `dim`, or in the flattened tensor."""
    def argsort(
        self,
        dim: builtins.int = -1,
        descending: builtins.bool = False,
        stable: builtins.bool | None = False,
    ) -> Tensor:
        """The indices that put the elements along `dim` in order."""
    def argwhere(self) -> Tensor:
        """The indices of the nonzero elements, a row for each."""
    def as_strided(
        self, size: Any, stride: Any, storage_offset: builtins.int | None = None
    ) -> Tensor:
        """A view of the same memory with any sizes, strides and offset."""
    def as_strided_(
        self, size: Any, stride: Any, storage_offset: builtins.int | None = None
    ) -> Tensor:
        """`as_strided`, in place."""
    def as_strided_scatter(
        self,
        src: Tensor,
        size: Sequence[builtins.int],
        stride: Sequence[builtins.int],
        storage_offset: builtins.int | None = None,
    ) -> Tensor:
        """A copy with `src` in place of the view that `as_strided` would give."""
    def asin(self) -> Tensor:
        """The angle in radians whose sine is each element."""
    def asin_(self) -> Tensor:
        """`asin`, in place."""
    def asinh(self) -> Tensor:
        """The inverse of `sinh`."""
    def asinh_(self) -> Tensor:
        """`asinh`, in place."""
    def atan(self) -> Tensor:
        """The angle in radians whose tangent is each element."""
    def atan2(self, other: Any) -> Tensor:
        """The angle in radians of the point with y = `input` and x = `other`."""
    def atan2_(self, other: Any) -> Tensor:
        """`atan2`, in place."""
    def atan_(self) -> Tensor:
        """`atan`, in place."""
    def atanh(self) -> Tensor:
        """The inverse of `tanh`."""
    def atanh_(self) -> Tensor:
        """`atanh`, in place."""
    def backward(
        self,
        gradient: Tensor | None = None,
        retain_graph: builtins.bool | None = None,
        create_graph: builtins.bool = False,
        inputs: Any = None,
    ) -> None:
        """Add this tensor's gradient to the `.grad` of each leaf that it depends on."""
    def baddbmm(self, batch1: Tensor, batch2: Tensor, *, beta: Any = 1, alpha: Any = 1) -> Tensor:
        """`beta * input + alpha * bmm(batch1, batch2)`."""
    def baddbmm_(self, batch1: Tensor, batch2: Tensor, *, beta: Any = 1, alpha: Any = 1) -> Tensor:
        """`baddbmm`, in place."""
    def bernoulli(
        self,
        p: builtins.float | None = None,
        *,
        generator: _Generator | None = None,
        out: Tensor | None = None,
    ) -> Tensor:
        """1 with the probability in each element, and else 0."""
    def bernoulli_(
        self, p: builtins.float | Tensor = 0.5, *, generator: _Generator | None = None
    ) -> Tensor:
        """Fill with 1 with probability `p`, and else 0."""
    def bfloat16(self, memory_format: Any = None) -> Tensor:
        """The tensor as bfloat16. It is copied only if it has another dtype."""
    def bincount(self, weights: Tensor | None = None, minlength: builtins.int = 0) -> Tensor:
        """How often each non-negative integer occurs, or the sum of its weights."""
    def bitwise_and(self, other: Any) -> Tensor:
        """`input & other`, for integers and bools."""
    def bitwise_and_(self, other: Any) -> Tensor:
        """`bitwise_and`, in place."""
    def bitwise_left_shift(self, other: Any) -> Tensor:
        """`input << other`, for integers."""
    def bitwise_left_shift_(self, other: Any) -> Tensor:
        """`bitwise_left_shift`, in place."""
    def bitwise_not(self) -> Tensor:
        """Each integer with its bits flipped, or each bool negated."""
    def bitwise_not_(self) -> Tensor:
        """`bitwise_not`, in place."""
    def bitwise_or(self, other: Any) -> Tensor:
        """`input | other`, for integers and bools."""
    def bitwise_or_(self, other: Any) -> Tensor:
        """`bitwise_or`, in place."""
    def bitwise_right_shift(self, other: Any) -> Tensor:
        """`input >> other`, for integers."""
    def bitwise_right_shift_(self, other: Any) -> Tensor:
        """`bitwise_right_shift`, in place."""
    def bitwise_xor(self, other: Any) -> Tensor:
        """`input ^ other`, for integers and bools."""
    def bitwise_xor_(self, other: Any) -> Tensor:
        """`bitwise_xor`, in place."""
    def bmm(self, mat2: Tensor, out_dtype: _DType | None = None) -> Tensor:
        """The products of two equally long stacks of matrices."""
    def bool(self, memory_format: Any = None) -> Tensor:
        """The tensor as bool. It is copied only if it has another dtype."""
    def broadcast_to(self, size: Sequence[builtins.int]) -> Tensor:
        """A view that repeats the tensor to fill `size`."""
    def byte(self, memory_format: Any = None) -> Tensor:
        """The tensor as uint8. It is copied only if it has another dtype."""
    def cauchy_(
        self,
        median: builtins.float = 0.0,
        sigma: builtins.float = 1.0,
        *,
        generator: _Generator | None = None,
    ) -> Tensor:
        """Fill with Cauchy random numbers."""
    def cdouble(self, memory_format: Any = None) -> Tensor:
        """The tensor as complex128. It is copied only if it has another dtype."""
    def ceil(self) -> Tensor:
        """Each element rounded up to a whole number."""
    def ceil_(self) -> Tensor:
        """`ceil`, in place."""
    def cfloat(self, memory_format: Any = None) -> Tensor:
        """The tensor as complex64. It is copied only if it has another dtype."""
    def char(self, memory_format: Any = None) -> Tensor:
        """The tensor as int8. It is copied only if it has another dtype."""
    def cholesky(self, upper: builtins.bool = False) -> Tensor:
        """The older `linalg.cholesky`."""
    def cholesky_inverse(self, upper: builtins.bool = False) -> Tensor:
        """The inverse of a matrix, from its Cholesky factor."""
    def cholesky_solve(self, input2: Tensor, upper: builtins.bool = False) -> Tensor:
        """Solve for the right-hand side `input`, given the Cholesky factor `input2`."""
    def chunk(self, chunks: builtins.int, dim: builtins.int = 0) -> builtins.tuple[Tensor, ...]:
        """Views of up to `chunks` parts of equal size along `dim`. The last may be smaller."""
    def clamp(self, min: Any = None, max: Any = None) -> Tensor:
        """Each element held between `min` and `max`, either of which may be left out."""
    def clamp_(self, min: Any = None, max: Any = None) -> Tensor:
        """`clamp`, in place."""
    def clamp_max(self, max: Any) -> Tensor:
        """Each element, lowered to `max` where it is higher."""
    def clamp_max_(self, max: Any) -> Tensor:
        """`clamp_max`, in place."""
    def clamp_min(self, min: Any) -> Tensor:
        """Each element, raised to `min` where it is lower."""
    def clamp_min_(self, min: Any) -> Tensor:
        """`clamp_min`, in place."""
    def clip(self, min: Any = None, max: Any = None) -> Tensor:
        """Each element held between `min` and `max`, either of which may be left out."""
    def clip_(self, min: Any = None, max: Any = None) -> Tensor:
        """`clamp`, in place."""
    def clone(self, *, memory_format: Any = None) -> Tensor:
        """A copy with its own memory. Gradients flow back through it."""
    def conj(self) -> Tensor:
        """A view that shows the complex conjugate of each element."""
    def conj_physical(self) -> Tensor:
        """The complex conjugate of each element, in new memory."""
    def conj_physical_(self) -> Tensor:
        """`conj_physical`, in place."""
    def contiguous(self, memory_format: Any = ...) -> Tensor:
        """The tensor itself if its elements lie in order, and else a copy in which they do."""
    def copy_(self, other: Any, non_blocking: builtins.bool = False) -> Tensor:
        """Overwrite the elements with those of `other`, which is broadcast and converted."""
    def copysign(self, other: Any) -> Tensor:
        """The size of `input` with the sign of `other`."""
    def copysign_(self, other: Any) -> Tensor:
        """`copysign`, in place."""
    def corrcoef(self) -> Tensor:
        """The correlation matrix of variables that are the rows of `input`."""
    def cos(self) -> Tensor:
        """The cosine of each element, given in radians."""
    def cos_(self) -> Tensor:
        """`cos`, in place."""
    def cosh(self) -> Tensor:
        """The hyperbolic cosine of each element."""
    def cosh_(self) -> Tensor:
        """`cosh`, in place."""
    def count_nonzero(self, dim: builtins.int | Sequence[builtins.int] | None = None) -> Tensor:
        """How many elements are not zero, over `dim` or everything."""
    def cov(
        self,
        *,
        correction: builtins.int = 1,
        fweights: Tensor | None = None,
        aweights: Tensor | None = None,
    ) -> Tensor:
        """The covariance matrix of variables that are the rows of `input`."""
    def cpu(self, memory_format: Any = None) -> Tensor:
        """The tensor on the CPU. From the GPU it is a copy, and waits."""
    def cross(self, other: Tensor, dim: builtins.int | None = None) -> Tensor:
        """The cross product of vectors of length 3."""
    def cuda(
        self, device: Any = None, non_blocking: builtins.bool = False, memory_format: Any = None
    ) -> Tensor:
        """The tensor on the GPU."""
    def cummax(self, dim: builtins.int) -> ValuesAndIndices:
        """The largest element so far along `dim`, and its index."""
    def cummin(self, dim: builtins.int) -> ValuesAndIndices:
        """The smallest element so far along `dim`, and its index."""
    def cumprod(self, dim: builtins.int, *, dtype: Any = None) -> Tensor:
        """The running product along `dim`."""
    def cumprod_(self, dim: builtins.int, *, dtype: Any = None) -> Tensor:
        """`cumprod`, in place."""
    def cumsum(self, dim: builtins.int, *, dtype: Any = None) -> Tensor:
        """The running total along `dim`."""
    def cumsum_(self, dim: builtins.int, *, dtype: Any = None) -> Tensor:
        """`cumsum`, in place."""
    @property
    def data(self) -> Tensor:
        """The same memory, out of autograd's sight. Prefer `detach`."""
    @data.setter
    def data(self, value: Tensor) -> None: ...
    def deg2rad(self) -> Tensor:
        """Degrees as radians."""
    def deg2rad_(self) -> Tensor:
        """`deg2rad`, in place."""
    def det(self) -> Tensor:
        """As `linalg.det`."""
    def detach(self) -> Tensor:
        """The same memory, cut off from the graph."""
    def detach_(self) -> Tensor:
        """Cut this tensor off from the graph, in place."""
    def diag(self, diagonal: builtins.int = 0) -> Tensor:
        """The matrix with a vector on its diagonal, or the diagonal of a matrix."""
    def diag_embed(
        self, offset: builtins.int = 0, dim1: builtins.int = -2, dim2: builtins.int = -1
    ) -> Tensor:
        """Matrices that have the last dimension of `input` on their diagonals."""
    def diagflat(self, offset: builtins.int = 0) -> Tensor:
        """The matrix with the flattened tensor on its diagonal."""
    def diagonal(
        self, offset: builtins.int = 0, dim1: builtins.int = 0, dim2: builtins.int = 1
    ) -> Tensor:
        """A view of the diagonal of two dimensions, which becomes the last one."""
    def diagonal_scatter(
        self, src: Tensor, offset: builtins.int = 0, dim1: builtins.int = 0, dim2: builtins.int = 1
    ) -> Tensor:
        """A copy with `src` in place of the view that `diagonal` would give."""
    def diff(
        self,
        n: builtins.int = 1,
        dim: builtins.int = -1,
        prepend: Tensor | None = None,
        append: Tensor | None = None,
    ) -> Tensor:
        """The differences between neighbours along `dim`, taken `n` times."""
    def digamma(self) -> Tensor:
        """As `special.digamma`."""
    def digamma_(self) -> Tensor:
        """`digamma`, in place."""
    def dist(self, other: Tensor, p: builtins.float = 2) -> Tensor:
        """The `p`-norm of `input - other`."""
    def div(self, other: Any, *, rounding_mode: builtins.str | None = None) -> Tensor:
        """`input / other`. `rounding_mode` may be "floor" or "trunc"."""
    def div_(self, other: Any, *, rounding_mode: builtins.str | None = None) -> Tensor:
        """`div`, in place."""
    def divide(self, other: Any, *, rounding_mode: builtins.str | None = None) -> Tensor:
        """`input / other`. `rounding_mode` may be "floor" or "trunc"."""
    def divide_(self, other: Any, *, rounding_mode: builtins.str | None = None) -> Tensor:
        """`div`, in place."""
    def dot(self, tensor: Tensor) -> Tensor:
        """The sum of the products of two vectors' elements."""
    def double(self, memory_format: Any = None) -> Tensor:
        """The tensor as float64. It is copied only if it has another dtype."""
    def dsplit(
        self, indices_or_sections: builtins.int | Sequence[builtins.int] | Tensor
    ) -> builtins.tuple[Tensor, ...]:
        """`tensor_split` across the third dimension."""
    def eq(self, other: Any) -> Tensor:
        """`input == other`, element by element."""
    def eq_(self, other: Any) -> Tensor:
        """`eq`, in place."""
    def equal(self, other: Tensor) -> builtins.bool:
        """Whether two tensors have the same shape and values."""
    def erf(self) -> Tensor:
        """The error function of each element."""
    def erf_(self) -> Tensor:
        """`erf`, in place."""
    def erfc(self) -> Tensor:
        """`1 - erf(input)`, accurate for large inputs."""
    def erfc_(self) -> Tensor:
        """`erfc`, in place."""
    def erfinv(self) -> Tensor:
        """As `special.erfinv`."""
    def erfinv_(self) -> Tensor:
        """`erfinv`, in place."""
    def exp(self) -> Tensor:
        """e to the power of each element."""
    def exp2(self) -> Tensor:
        """2 to the power of each element."""
    def exp2_(self) -> Tensor:
        """`exp2`, in place."""
    def exp_(self) -> Tensor:
        """`exp`, in place."""
    def expand(self, *sizes: Any, size: Any = None) -> Tensor:
        """A view that repeats dimensions of size 1, with no copy. -1 keeps a size."""
    def expand_as(self, other: Tensor) -> Tensor:
        """`expand` to the shape of `other`."""
    def expm1(self) -> Tensor:
        """`exp(input) - 1`, accurate near 0."""
    def expm1_(self) -> Tensor:
        """`expm1`, in place."""
    def exponential_(
        self, lambd: builtins.float = 1.0, *, generator: _Generator | None = None
    ) -> Tensor:
        """Fill with exponential random numbers of rate `lambd`."""
    def fill_(self, value: Any) -> Tensor:
        """Set every element to `value`, in place."""
    def fill_diagonal_(self, fill_value: builtins.complex, wrap: builtins.bool = False) -> Tensor:
        """Set the main diagonal to `fill_value`, in place."""
    def fix(self) -> Tensor:
        """Each element rounded toward zero to a whole number."""
    def fix_(self) -> Tensor:
        """`trunc`, in place."""
    def flatten(self, start_dim: builtins.int = 0, end_dim: builtins.int = -1) -> Tensor:
        """The dimensions from `start_dim` to `end_dim` merged into one."""
    def flip(self, *order: Any, dims: Any = None) -> Tensor:
        """A copy with the order reversed along the given dimensions."""
    def fliplr(self) -> Tensor:
        """A copy with the columns in reverse order."""
    def flipud(self) -> Tensor:
        """A copy with the rows in reverse order."""
    def float(self, memory_format: Any = None) -> Tensor:
        """The tensor as float32. It is copied only if it has another dtype."""
    def float_power(self, exponent: Tensor | builtins.complex) -> Tensor:
        """`input ** exponent` in double precision."""
    def float_power_(self, exponent: Tensor | builtins.complex) -> Tensor:
        """`float_power`, in place."""
    def floor(self) -> Tensor:
        """Each element rounded down to a whole number."""
    def floor_(self) -> Tensor:
        """`floor`, in place."""
    def floor_divide(self, other: Any) -> Tensor:
        """`input / other`, rounded down."""
    def floor_divide_(self, other: Any) -> Tensor:
        """`floor_divide`, in place."""
    def fmax(self, other: Tensor) -> Tensor:
        """The larger of each pair of elements. NaN loses."""
    def fmin(self, other: Tensor) -> Tensor:
        """The smaller of each pair of elements. NaN loses."""
    def fmod(self, other: Any) -> Tensor:
        """What is left of `input` after dividing by `other`, with the sign of `input`."""
    def fmod_(self, other: Any) -> Tensor:
        """`fmod`, in place."""
    def frac(self) -> Tensor:
        """What is left of each element after `trunc`."""
    def frac_(self) -> Tensor:
        """`frac`, in place."""
    def frexp(self) -> Any:
        """Each element as a mantissa between 0.5 and 1 in size, and a power of 2."""
    def gather(
        self, dim: builtins.int, index: Tensor, *, sparse_grad: builtins.bool = False
    ) -> Tensor:
        """Elements picked along `dim`: for dim 0, `out[i, j] = input[index[i, j], j]`."""
    def gcd(self, other: Tensor) -> Tensor:
        """The greatest common divisor of each pair of integers."""
    def gcd_(self, other: Tensor) -> Tensor:
        """`gcd`, in place."""
    def ge(self, other: Any) -> Tensor:
        """`input >= other`, element by element."""
    def ge_(self, other: Any) -> Tensor:
        """`ge`, in place."""
    def geometric_(self, p: builtins.float, *, generator: _Generator | None = None) -> Tensor:
        """Fill with the number of trials up to a success of probability `p`."""
    def geqrf(self) -> Any:
        """A QR factorization, packed as reflectors and their scales."""
    def ger(self, vec2: Tensor) -> Tensor:
        """The matrix of each element of one vector times each of the other."""
    @property
    def grad(self) -> Tensor | None:
        """The sum of the gradients that backward passes have brought it, or None."""
    @grad.setter
    def grad(self, value: Tensor | None) -> None: ...
    @property
    def grad_fn(self) -> _Node | None:
        """The step of the backward pass for the op that made it, or None for a leaf."""
    def greater(self, other: Any) -> Tensor:
        """`input > other`, element by element."""
    def greater_(self, other: Any) -> Tensor:
        """`gt`, in place."""
    def greater_equal(self, other: Any) -> Tensor:
        """`input >= other`, element by element."""
    def greater_equal_(self, other: Any) -> Tensor:
        """`ge`, in place."""
    def gt(self, other: Any) -> Tensor:
        """`input > other`, element by element."""
    def gt_(self, other: Any) -> Tensor:
        """`gt`, in place."""
    def half(self, memory_format: Any = None) -> Tensor:
        """The tensor as float16. It is copied only if it has another dtype."""
    def hash_tensor(
        self,
        dim: builtins.int | Sequence[builtins.int] = ...,
        *,
        keepdim: builtins.bool = False,
        mode: builtins.int = 0,
    ) -> Tensor:
        """The xor of the elements' bits, after widening them to 64, as uint64."""
    def heaviside(self, values: Tensor) -> Tensor:
        """0 for a negative element, 1 for a positive one, and `values` at 0."""
    def heaviside_(self, values: Tensor) -> Tensor:
        """`heaviside`, in place."""
    def histc(
        self, bins: builtins.int = 100, min: builtins.float = 0, max: builtins.float = 0
    ) -> Tensor:
        """The counts of elements in equal bins between `min` and `max`."""
    def histogram(
        self,
        bins: Any = 100,
        *,
        range: Any = ...,
        weight: Any = ...,
        density: Any = ...,
        out: Any = ...,
    ) -> Any:
        """histogram(input, bins, *, range=None, weight=None, density=False)"""
    def hsplit(
        self, indices_or_sections: builtins.int | Sequence[builtins.int] | Tensor
    ) -> builtins.tuple[Tensor, ...]:
        """`tensor_split` across the columns."""
    def hypot(self, other: Any) -> Tensor:
        """`sqrt(input**2 + other**2)`, without overflow on the way."""
    def hypot_(self, other: Any) -> Tensor:
        """`hypot`, in place."""
    def i0(self) -> Tensor:
        """As `special.i0`."""
    def i0_(self) -> Tensor:
        """`i0`, in place."""
    def igamma(self, other: Tensor) -> Tensor:
        """As `special.gammainc`."""
    def igamma_(self, other: Tensor) -> Tensor:
        """`igamma`, in place."""
    def igammac(self, other: Tensor) -> Tensor:
        """As `special.gammaincc`."""
    def igammac_(self, other: Tensor) -> Tensor:
        """`igammac`, in place."""
    @property
    def imag(self) -> Tensor:
        """A view of the imaginary parts."""
    @imag.setter
    def imag(self, value: Tensor) -> None: ...
    def index_add(
        self, dim: builtins.int, index: Tensor, source: Tensor, *, alpha: Any = 1
    ) -> Tensor:
        """A copy with the slices of `source` added along `dim`, at the places in `index`."""
    def index_add_(
        self, dim: builtins.int, index: Tensor, source: Tensor, *, alpha: Any = 1
    ) -> Tensor:
        """`index_add`, in place."""
    def index_copy(self, dim: builtins.int, index: Tensor, source: Tensor) -> Tensor:
        """A copy with the slices of `source` written along `dim`, at the places in `index`."""
    def index_copy_(self, dim: builtins.int, index: Tensor, source: Tensor) -> Tensor:
        """`index_copy`, in place."""
    def index_fill(
        self, dim: builtins.int, index: Tensor, value: Tensor | builtins.complex
    ) -> Tensor:
        """A copy with `value` in the slices along `dim` that `index` names."""
    def index_fill_(
        self, dim: builtins.int, index: Tensor, value: Tensor | builtins.complex
    ) -> Tensor:
        """`index_fill`, in place."""
    def index_put(
        self, indices: Sequence[Tensor | None], values: Tensor, accumulate: builtins.bool = False
    ) -> Tensor:
        """A copy with `values` written, or added, at `input[indices]`."""
    def index_put_(
        self, indices: Sequence[Tensor | None], values: Tensor, accumulate: builtins.bool = False
    ) -> Tensor:
        """`index_put`, in place."""
    def index_reduce(
        self,
        dim: builtins.int,
        index: Tensor,
        source: Tensor,
        reduce: builtins.str,
        *,
        include_self: builtins.bool = True,
    ) -> Tensor:
        """As `index_add`, combining by "prod", "mean", "amax" or "amin"."""
    def index_reduce_(
        self,
        dim: builtins.int,
        index: Tensor,
        source: Tensor,
        reduce: builtins.str,
        *,
        include_self: builtins.bool = True,
    ) -> Tensor:
        """`index_reduce`, in place."""
    def index_select(self, dim: builtins.int, index: Tensor) -> Tensor:
        """The slices along `dim` that the vector `index` names."""
    def inner(self, other: Tensor) -> Tensor:
        """The sums of products over the last dimension of each."""
    def int(self, memory_format: Any = None) -> Tensor:
        """The tensor as int32. It is copied only if it has another dtype."""
    def inverse(self) -> Tensor:
        """As `linalg.inv`."""
    def is_conj(self) -> builtins.bool:
        """Whether it shows the conjugates of what is in its memory, as `conj`'s result does."""
    def is_inference(self) -> builtins.bool:
        """Whether its memory was made in `inference_mode`."""
    @property
    def is_leaf(self) -> builtins.bool:
        """Whether it comes from no recorded op. Only leaves get a `.grad` by default."""
    def is_neg(self) -> builtins.bool:
        """Whether it shows the negatives of what is in its memory, as a conjugate's `imag` does."""
    def is_nonzero(self) -> builtins.bool:
        """Whether the tensor's one element is not zero."""
    def is_pinned(self) -> builtins.bool:
        """False: tablab has no pinned memory."""
    def is_same_size(self, other: Tensor) -> builtins.bool:
        """Whether two tensors have the same shape."""
    def is_set_to(self, tensor: Tensor) -> builtins.bool:
        """Whether both show the same memory in the same way."""
    def is_shared(self) -> builtins.bool:
        """Whether its memory is shared with other processes."""
    def isclose(
        self,
        other: Tensor,
        rtol: builtins.float = 1e-05,
        atol: builtins.float = 1e-08,
        equal_nan: builtins.bool = False,
    ) -> Tensor:
        """True where `abs(input - other) <= atol + rtol * abs(other)`."""
    def isfinite(self) -> Tensor:
        """True where an element is neither infinite nor NaN."""
    def isfinite_(self) -> Tensor:
        """`isfinite`, in place."""
    def isinf(self) -> Tensor:
        """True where an element is infinite."""
    def isinf_(self) -> Tensor:
        """`isinf`, in place."""
    def isnan(self) -> Tensor:
        """True where an element is NaN."""
    def isnan_(self) -> Tensor:
        """`isnan`, in place."""
    def isneginf(self) -> Tensor:
        """True where an element is minus infinity."""
    def isposinf(self) -> Tensor:
        """True where an element is plus infinity."""
    def isreal(self) -> Tensor:
        """True where an element has no imaginary part."""
    def istft(
        self,
        n_fft: builtins.int,
        hop_length: builtins.int | None = None,
        win_length: builtins.int | None = None,
        window: Tensor | None = None,
        center: builtins.bool = True,
        normalized: builtins.bool = False,
        onesided: builtins.bool | None = None,
        length: builtins.int | None = None,
        return_complex: builtins.bool = False,
    ) -> Tensor:
        """The signal whose `stft` this is."""
    def kron(self, other: Tensor) -> Tensor:
        """The Kronecker product: a copy of `other` scaled by each element of `input`."""
    def kthvalue(
        self, k: builtins.int, dim: builtins.int = -1, keepdim: builtins.bool = False
    ) -> ValuesAndIndices:
        """The `k`th smallest element along `dim`, counted from 1, and its index."""
    def lcm(self, other: Tensor) -> Tensor:
        """The least common multiple of each pair of integers."""
    def lcm_(self, other: Tensor) -> Tensor:
        """`lcm`, in place."""
    def ldexp(self, other: Tensor) -> Tensor:
        """`input * 2**other`."""
    def ldexp_(self, other: Tensor) -> Tensor:
        """`ldexp`, in place."""
    def le(self, other: Any) -> Tensor:
        """`input <= other`, element by element."""
    def le_(self, other: Any) -> Tensor:
        """`le`, in place."""
    def lerp(self, end: Tensor, weight: Any) -> Tensor:
        """`input + weight * (end - input)`."""
    def lerp_(self, end: Tensor, weight: Any) -> Tensor:
        """`lerp`, in place."""
    def less(self, other: Any) -> Tensor:
        """`input < other`, element by element."""
    def less_(self, other: Any) -> Tensor:
        """`lt`, in place."""
    def less_equal(self, other: Any) -> Tensor:
        """`input <= other`, element by element."""
    def less_equal_(self, other: Any) -> Tensor:
        """`le`, in place."""
    def lgamma(self) -> Tensor:
        """As `special.gammaln`."""
    def lgamma_(self) -> Tensor:
        """`lgamma`, in place."""
    def log(self) -> Tensor:
        """The natural logarithm of each element."""
    def log10(self) -> Tensor:
        """The base-10 logarithm of each element."""
    def log10_(self) -> Tensor:
        """`log10`, in place."""
    def log1p(self) -> Tensor:
        """`log(1 + input)`, accurate near 0."""
    def log1p_(self) -> Tensor:
        """`log1p`, in place."""
    def log2(self) -> Tensor:
        """The base-2 logarithm of each element."""
    def log2_(self) -> Tensor:
        """`log2`, in place."""
    def log_(self) -> Tensor:
        """`log`, in place."""
    def log_normal_(
        self,
        mean: builtins.float = 1.0,
        std: builtins.float = 2.0,
        *,
        generator: _Generator | None = None,
    ) -> Tensor:
        """Fill with random numbers whose logarithms are normal with this `mean` and `std`."""
    def log_softmax(self, dim: builtins.int, dtype: _DType | None = None) -> Tensor:
        """The logarithm of `softmax`, computed without underflow."""
    def logaddexp(self, other: Tensor) -> Tensor:
        """`log(exp(input) + exp(other))`, without overflow."""
    def logaddexp2(self, other: Tensor) -> Tensor:
        """`log2(2**input + 2**other)`, without overflow."""
    def logcumsumexp(self, dim: builtins.int) -> Tensor:
        """`log(cumsum(exp(input)))` along `dim`, without overflow."""
    def logdet(self) -> Tensor:
        """The logarithm of the determinant, or NaN where that is negative."""
    def logical_and(self, other: Tensor) -> Tensor:
        """True where both are nonzero."""
    def logical_and_(self, other: Tensor) -> Tensor:
        """`logical_and`, in place."""
    def logical_not(self) -> Tensor:
        """True where an element is zero."""
    def logical_not_(self) -> Tensor:
        """`logical_not`, in place."""
    def logical_or(self, other: Tensor) -> Tensor:
        """True where either is nonzero."""
    def logical_or_(self, other: Tensor) -> Tensor:
        """`logical_or`, in place."""
    def logical_xor(self, other: Tensor) -> Tensor:
        """True where exactly one is nonzero."""
    def logical_xor_(self, other: Tensor) -> Tensor:
        """`logical_xor`, in place."""
    def logit(self, eps: builtins.float | None = None) -> Tensor:
        """The inverse of `sigmoid`. `eps` keeps the input that far from 0 and 1."""
    def logit_(self, eps: builtins.float | None = None) -> Tensor:
        """`logit`, in place."""
    def logsumexp(
        self, dim: builtins.int | Sequence[builtins.int] | None, keepdim: builtins.bool = False
    ) -> Tensor:
        """`log(sum(exp(input)))` over `dim`, without overflow."""
    def long(self, memory_format: Any = None) -> Tensor:
        """The tensor as int64. It is copied only if it has another dtype."""
    def lt(self, other: Any) -> Tensor:
        """`input < other`, element by element."""
    def lt_(self, other: Any) -> Tensor:
        """`lt`, in place."""
    def lu(self, pivot: builtins.bool = True, get_infos: builtins.bool = False) -> Any:
        """The older `linalg.lu_factor`."""
    def lu_solve(self, LU_data: Tensor, LU_pivots: Tensor) -> Tensor:
        """The older `linalg.lu_solve`, with the right-hand side first."""
    @property
    def mH(self) -> Tensor:
        """The conjugate transpose of the last two dimensions."""
    @property
    def mT(self) -> Tensor:
        """A view with the last two dimensions exchanged."""
    def map_(self, tensor: Tensor, function: Callable[[Any, Any], Any]) -> Tensor:
        """Replace each element by what a Python function gives for it and that of `tensor`."""
    def masked_fill(self, mask: Tensor, value: Any) -> Tensor:
        """A copy with `value` wherever `mask` is true."""
    def masked_fill_(self, mask: Tensor, value: Any) -> Tensor:
        """`masked_fill`, in place."""
    def masked_scatter(self, mask: Tensor, source: Tensor) -> Tensor:
        """A copy with the elements of `source`, in turn, wherever `mask` is true."""
    def masked_scatter_(self, mask: Tensor, source: Tensor) -> Tensor:
        """`masked_scatter`, in place."""
    def masked_select(self, mask: Tensor) -> Tensor:
        """A vector of the elements where `mask` is true. It waits for the GPU."""
    def matmul(self, other: Tensor) -> Tensor:
        """`input @ other`, for vectors, matrices, and stacks of matrices that broadcast."""
    def matrix_exp(self) -> Tensor:
        """As `linalg.matrix_exp`."""
    def matrix_power(self, n: builtins.int) -> Tensor:
        """As `linalg.matrix_power`."""
    @overload
    def max(self) -> Tensor:
        """The largest element; with `dim`, values and indices; with a tensor, `maximum`."""
    @overload
    def max(self, other: Tensor) -> Tensor:
        """The largest element; with `dim`, values and indices; with a tensor, `maximum`."""
    @overload
    def max(self, dim: builtins.int, keepdim: builtins.bool = False) -> ValuesAndIndices:
        """The largest element; with `dim`, values and indices; with a tensor, `maximum`."""
    def maximum(self, other: Any) -> Tensor:
        """The larger of each pair of elements. NaN wins."""
    def maximum_(self, other: Any) -> Tensor:
        """`maximum`, in place."""
    def mean(self, dim: Any = None, keepdim: builtins.bool = False, *, dtype: Any = None) -> Tensor:
        """The average over `dim`, or of everything."""
    @overload
    def median(self) -> Tensor:
        """The middle element, or the lower of two. With `dim`, values and indices."""
    @overload
    def median(self, dim: builtins.int, keepdim: builtins.bool = False) -> ValuesAndIndices:
        """The middle element, or the lower of two. With `dim`, values and indices."""
    @overload
    def min(self) -> Tensor:
        """The smallest element; with `dim`, values and indices; with a tensor, `minimum`."""
    @overload
    def min(self, other: Tensor) -> Tensor:
        """The smallest element; with `dim`, values and indices; with a tensor, `minimum`."""
    @overload
    def min(self, dim: builtins.int, keepdim: builtins.bool = False) -> ValuesAndIndices:
        """The smallest element; with `dim`, values and indices; with a tensor, `minimum`."""
    def minimum(self, other: Any) -> Tensor:
        """The smaller of each pair of elements. NaN wins."""
    def minimum_(self, other: Any) -> Tensor:
        """`minimum`, in place."""
    def mm(self, mat2: Tensor, out_dtype: _DType | None = None) -> Tensor:
        """The product of two matrices."""
    def mode(self, dim: builtins.int = -1, keepdim: builtins.bool = False) -> ValuesAndIndices:
        """The commonest element along `dim`, and an index of it."""
    def moveaxis(
        self,
        source: builtins.int | Sequence[builtins.int],
        destination: builtins.int | Sequence[builtins.int],
    ) -> Tensor:
        """A view with some dimensions moved, and the others in their old order."""
    def movedim(
        self,
        source: builtins.int | Sequence[builtins.int],
        destination: builtins.int | Sequence[builtins.int],
    ) -> Tensor:
        """A view with some dimensions moved, and the others in their old order."""
    def msort(self) -> Tensor:
        """The elements in order along the first dimension."""
    def mul(self, other: Any) -> Self:
        """`input * other`, element by element."""
    def mul_(self, other: Any) -> Tensor:
        """`mul`, in place."""
    def multinomial(
        self,
        num_samples: builtins.int,
        replacement: builtins.bool = False,
        *,
        generator: _Generator | None = None,
    ) -> Tensor:
        """Indices drawn in proportion to the weights in each row."""
    def multiply(self, other: Any) -> Tensor:
        """`input * other`, element by element."""
    def multiply_(self, other: Any) -> Tensor:
        """`mul`, in place."""
    def mv(self, vec: Tensor) -> Tensor:
        """The product of a matrix and a vector."""
    def mvlgamma(self, p: builtins.int) -> Tensor:
        """As `special.multigammaln`."""
    def mvlgamma_(self, p: builtins.int) -> Tensor:
        """`mvlgamma`, in place."""
    def nan_to_num(
        self,
        nan: builtins.float | None = 0.0,
        posinf: builtins.float | None = None,
        neginf: builtins.float | None = None,
    ) -> Tensor:
        """A copy with NaN and the infinities replaced by finite numbers."""
    def nan_to_num_(
        self,
        nan: builtins.float | None = 0.0,
        posinf: builtins.float | None = None,
        neginf: builtins.float | None = None,
    ) -> Tensor:
        """`nan_to_num`, in place."""
    def nanmean(
        self,
        dim: builtins.int | Sequence[builtins.int] | None = None,
        keepdim: builtins.bool = False,
        *,
        dtype: _DType | None = None,
    ) -> Tensor:
        """As `mean`, leaving NaN out."""
    @overload
    def nanmedian(self) -> Tensor:
        """As `median`, leaving NaN out."""
    @overload
    def nanmedian(self, dim: builtins.int, keepdim: builtins.bool = False) -> ValuesAndIndices:
        """As `median`, leaving NaN out."""
    def nanquantile(
        self,
        q: Tensor | builtins.float,
        dim: builtins.int | None = None,
        keepdim: builtins.bool = False,
        *,
        interpolation: builtins.str = "linear",
    ) -> Tensor:
        """As `quantile`, leaving NaN out."""
    def nansum(
        self,
        dim: builtins.int | Sequence[builtins.int] | None = None,
        keepdim: builtins.bool = False,
        *,
        dtype: _DType | None = None,
    ) -> Tensor:
        """As `sum`, leaving NaN out."""
    def narrow(self, dim: builtins.int, start: Any, length: builtins.int) -> Tensor:
        """A view of `length` slices along `dim`, from `start`."""
    def narrow_copy(self, dim: builtins.int, start: Any, length: builtins.int) -> Tensor:
        """As `narrow`, but a copy and no view."""
    def ne(self, other: Any) -> Tensor:
        """`input != other`, element by element."""
    def ne_(self, other: Any) -> Tensor:
        """`ne`, in place."""
    def neg(self) -> Tensor:
        """Each element with its sign reversed."""
    def neg_(self) -> Tensor:
        """`neg`, in place."""
    def negative(self) -> Tensor:
        """Each element with its sign reversed."""
    def negative_(self) -> Tensor:
        """`neg`, in place."""
    def new(
        self,
        *arguments: Any,
        dtype: Any = ...,
        layout: Any = ...,
        device: Any = ...,
        requires_grad: Any = ...,
        pin_memory: Any = ...,
        memory_format: Any = ...,
        size: Any = ...,
        out: Any = ...,
    ) -> Tensor:
        """A tensor from sizes or data, with this one's dtype and device."""
    def new_empty(
        self,
        *sizes: Any,
        dtype: Any = ...,
        layout: Any = ...,
        device: Any = ...,
        requires_grad: Any = ...,
        pin_memory: Any = ...,
        memory_format: Any = ...,
        size: Any = ...,
        out: Any = ...,
    ) -> Tensor:
        """As `torch.empty`, with this tensor's dtype and device."""
    def new_empty_strided(
        self,
        size: Any,
        stride: Any,
        *,
        dtype: Any = ...,
        layout: Any = ...,
        device: Any = ...,
        requires_grad: Any = ...,
        pin_memory: Any = ...,
        memory_format: Any = ...,
        out: Any = ...,
    ) -> Tensor:
        """As `torch.empty_strided`, with this tensor's dtype and device."""
    def new_full(
        self,
        size: Any,
        fill_value: Any,
        *,
        dtype: Any = ...,
        layout: Any = ...,
        device: Any = ...,
        requires_grad: Any = ...,
        pin_memory: Any = ...,
        memory_format: Any = ...,
        out: Any = ...,
    ) -> Tensor:
        """As `torch.full`, with this tensor's dtype and device."""
    def new_ones(
        self,
        *sizes: Any,
        dtype: Any = ...,
        layout: Any = ...,
        device: Any = ...,
        requires_grad: Any = ...,
        pin_memory: Any = ...,
        memory_format: Any = ...,
        size: Any = ...,
        out: Any = ...,
    ) -> Tensor:
        """As `torch.ones`, with this tensor's dtype and device."""
    def new_tensor(
        self,
        data: Any,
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
        """As `torch.tensor`, with this tensor's dtype and device."""
    def new_zeros(
        self,
        *sizes: Any,
        dtype: Any = ...,
        layout: Any = ...,
        device: Any = ...,
        requires_grad: Any = ...,
        pin_memory: Any = ...,
        memory_format: Any = ...,
        size: Any = ...,
        out: Any = ...,
    ) -> Tensor:
        """As `torch.zeros`, with this tensor's dtype and device."""
    def nextafter(self, other: Tensor) -> Tensor:
        """The float that follows each element in the direction of `other`."""
    def nextafter_(self, other: Tensor) -> Tensor:
        """`nextafter`, in place."""
    @overload
    def nonzero(self, *, as_tuple: Literal[False] = False) -> Tensor:
        """The indices of the nonzero elements, a row for each. It waits for the GPU."""
    @overload
    def nonzero(self, *, as_tuple: Literal[True]) -> tuple[Tensor, ...]:
        """The indices of the nonzero elements, a row for each. It waits for the GPU."""
    def nonzero_static(self, *, size: builtins.int, fill_value: builtins.int = -1) -> Tensor:
        """As `nonzero`, cut or padded to `size` rows."""
    def norm(
        self,
        p: builtins.float | builtins.str | None = "fro",
        dim: builtins.int | Sequence[builtins.int] | None = None,
        keepdim: builtins.bool = False,
        dtype: _DType | None = None,
    ) -> Tensor:
        """The `p`-norm over `dim`, or of everything."""
    def normal_(
        self,
        mean: builtins.float = 0.0,
        std: builtins.float = 1.0,
        *,
        generator: _Generator | None = None,
    ) -> Tensor:
        """Fill with normal random numbers."""
    def not_equal(self, other: Any) -> Tensor:
        """`input != other`, element by element."""
    def not_equal_(self, other: Any) -> Tensor:
        """`ne`, in place."""
    def numpy(self, *, force: builtins.bool = False) -> Any:
        """An array that shares a CPU tensor's memory. `force` first detaches and downloads."""
    def orgqr(self, tau: Tensor) -> Tensor:
        """As `linalg.householder_product`."""
    def ormqr(
        self,
        tau: Tensor,
        other: Tensor,
        left: builtins.bool = True,
        transpose: builtins.bool = False,
    ) -> Tensor:
        """Multiply `other` by the orthogonal matrix that `geqrf` packed."""
    def outer(self, vec2: Tensor) -> Tensor:
        """The matrix of each element of one vector times each of the other."""
    @property
    def output_nr(self) -> builtins.int:
        """Which of its op's results it is."""
    def permute(self, *order: Any, dims: Any = None) -> Tensor:
        """A view with the dimensions in the given order."""
    def pin_memory(self, device: Any = None) -> Tensor:
        """A plain copy: uploads need no special memory here."""
    def pinverse(self, rcond: builtins.float = 1e-15) -> Tensor:
        """The older `linalg.pinv`."""
    def polygamma(self, n: builtins.int) -> Tensor:
        """The `n`th derivative of `digamma`."""
    def polygamma_(self, n: builtins.int) -> Tensor:
        """`polygamma`, in place."""
    def positive(self) -> Tensor:
        """The tensor itself, as `+input`."""
    def pow(self, exponent: Any) -> Self:
        """`input ** exponent`, element by element."""
    def pow_(self, exponent: Any) -> Tensor:
        """`pow`, in place."""
    def prod(self, dim: Any = None, keepdim: builtins.bool = False, *, dtype: Any = None) -> Tensor:
        """The product over `dim`, or of everything."""
    def put(self, index: Tensor, source: Tensor, accumulate: builtins.bool = False) -> Tensor:
        """A copy with `source` written, or added, at these positions of the flattened tensor."""
    def put_(self, index: Tensor, source: Tensor, accumulate: builtins.bool = False) -> Tensor:
        """`put`, in place."""
    def qr(self, some: builtins.bool = True) -> Any:
        """The older `linalg.qr`."""
    def quantile(
        self,
        q: Tensor | builtins.float,
        dim: builtins.int | None = None,
        keepdim: builtins.bool = False,
        *,
        interpolation: builtins.str = "linear",
    ) -> Tensor:
        """The values below which the shares `q` of the elements lie."""
    def rad2deg(self) -> Tensor:
        """Radians as degrees."""
    def rad2deg_(self) -> Tensor:
        """`rad2deg`, in place."""
    def random_(self, *ends: Any, generator: _Generator | None = None, **named: Any) -> Tensor:
        """`random_()`, `random_(to)` or `random_(from, to)`."""
    def ravel(self) -> Tensor:
        """All elements as one contiguous vector."""
    @property
    def real(self) -> Tensor:
        """A view of the real parts."""
    @real.setter
    def real(self, value: Tensor) -> None: ...
    def reciprocal(self) -> Tensor:
        """1 over each element."""
    def reciprocal_(self) -> Tensor:
        """`reciprocal`, in place."""
    def record_stream(self, stream: builtins.object) -> None:
        """All GPU work runs in one order, so no memory is ever reused too early."""
    def register_hook(self, hook: Callable[[Tensor], Tensor | None]) -> _HookHandle:
        """Call `hook` with this tensor's gradient. What it returns replaces that."""
    def register_post_accumulate_grad_hook(self, hook: Callable[[Tensor], None]) -> _HookHandle:
        """Call `hook` with this leaf once its `.grad` has been updated."""
    def relu(self) -> Tensor:
        """Each element, or 0 where it is negative."""
    def relu_(self) -> Tensor:
        """`relu`, in place."""
    def remainder(self, other: Any) -> Tensor:
        """`input % other`, which takes the sign of `other`."""
    def remainder_(self, other: Any) -> Tensor:
        """`remainder`, in place."""
    def renorm(self, p: builtins.float, dim: builtins.int, maxnorm: builtins.float) -> Tensor:
        """A copy in which no slice along `dim` has a `p`-norm above `maxnorm`."""
    def renorm_(self, p: builtins.float, dim: builtins.int, maxnorm: builtins.float) -> Tensor:
        """`renorm`, in place."""
    def repeat(self, *sizes: Any, repeats: Sequence[builtins.int] | None = None) -> Tensor:
        """A copy of the whole tensor, repeated this many times along each dimension."""
    def repeat_interleave(
        self,
        repeats: Tensor | builtins.int | None = None,
        dim: builtins.int | None = None,
        *,
        output_size: builtins.int | None = None,
    ) -> Tensor:
        """Each element or slice repeated where it stands."""
    @property
    def requires_grad(self) -> builtins.bool:
        """Whether autograd records the ops on it."""
    @requires_grad.setter
    def requires_grad(self, value: builtins.bool) -> None: ...
    def requires_grad_(self, requires_grad: builtins.bool = True) -> Tensor:
        """Choose whether autograd records the ops on this leaf."""
    def reshape(self, *sizes: Any, shape: Any = None) -> Tensor:
        """The same elements in another shape, as a view if it can be. One size may be -1."""
    def reshape_as(self, other: Tensor) -> Tensor:
        """`reshape` with the shape of `other`."""
    def resize(self, *sizes: Any) -> Tensor:
        """Older programs use it for `reshape`."""
    def resize_(self, *sizes: Any, memory_format: Any = None) -> Tensor:
        """Give the tensor this shape over its memory, which grows if it must."""
    def resize_as(self, tensor: Tensor) -> Tensor:
        """`reshape` with the shape of `tensor`."""
    def resize_as_(self, the_template: Tensor, *, memory_format: Any = None) -> Tensor:
        """`resize_` to the shape of `the_template`."""
    def resolve_conj(self) -> Tensor:
        """A plain copy of a conjugate view. Any other tensor is returned as it is."""
    def resolve_neg(self) -> Tensor:
        """A plain copy of a negative view. Any other tensor is returned as it is."""
    def retain_grad(self) -> None:
        """Make backward fill the `.grad` of this tensor, although it is no leaf."""
    @property
    def retains_grad(self) -> builtins.bool:
        """Whether `retain_grad` was called on it."""
    def roll(
        self,
        shifts: builtins.int | Sequence[builtins.int],
        dims: builtins.int | Sequence[builtins.int] = ...,
    ) -> Tensor:
        """The elements moved along `dims`, with those that fall off one end put at the other."""
    def rot90(self, k: builtins.int = 1, dims: Sequence[builtins.int] = ...) -> Tensor:
        """A copy turned by `k` quarter turns in the plane of two dimensions."""
    def round(self, *, decimals: builtins.int = 0) -> Tensor:
        """Each element rounded to `decimals` places. A half goes to the even side."""
    def round_(self, *, decimals: builtins.int = 0) -> Tensor:
        """`round`, in place."""
    def rsqrt(self) -> Tensor:
        """1 over the square root of each element."""
    def rsqrt_(self) -> Tensor:
        """`rsqrt`, in place."""
    def scatter(
        self,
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
        self,
        dim: builtins.int,
        index: Tensor,
        src: Any = None,
        *,
        value: Any = None,
        reduce: builtins.str | None = None,
    ) -> Tensor:
        """`scatter`, in place."""
    def scatter_add(self, dim: builtins.int, index: Tensor, src: Tensor) -> Tensor:
        """As `scatter`, but it adds `src` to what is there."""
    def scatter_add_(self, dim: builtins.int, index: Tensor, src: Tensor) -> Tensor:
        """`scatter_add`, in place."""
    def scatter_reduce(
        self,
        dim: builtins.int,
        index: Tensor,
        src: Tensor,
        reduce: builtins.str,
        *,
        include_self: builtins.bool = True,
    ) -> Tensor:
        """As `scatter`, combining by "sum", "prod", "mean", "amax" or "amin"."""
    def scatter_reduce_(
        self,
        dim: builtins.int,
        index: Tensor,
        src: Tensor,
        reduce: builtins.str,
        *,
        include_self: builtins.bool = True,
    ) -> Tensor:
        """`scatter_reduce`, in place."""
    def select(self, dim: builtins.int, index: builtins.int) -> Tensor:
        """A view of one slice along `dim`, without that dimension."""
    def select_scatter(self, src: Tensor, dim: builtins.int, index: builtins.int) -> Tensor:
        """A copy with `src` in place of the slice that `select` would give."""
    def set_(
        self,
        source: Tensor | _TypedStorage | None = None,
        storage_offset: builtins.int = 0,
        size: Any = None,
        stride: Any = None,
    ) -> Tensor:
        """Make this tensor show the memory of `source`."""
    def sgn(self) -> Tensor:
        """As `sign`, and for a complex element the one of size 1 with its phase."""
    def sgn_(self) -> Tensor:
        """`sgn`, in place."""
    def share_memory_(self) -> Tensor:
        """Let DataLoader workers and the main program see each other's writes to this tensor."""
    def short(self, memory_format: Any = None) -> Tensor:
        """The tensor as int16. It is copied only if it has another dtype."""
    def sigmoid(self) -> Tensor:
        """`1 / (1 + exp(-input))`, which lies between 0 and 1."""
    def sigmoid_(self) -> Tensor:
        """`sigmoid`, in place."""
    def sign(self) -> Tensor:
        """-1, 0 or 1, by the sign of each element."""
    def sign_(self) -> Tensor:
        """`sign`, in place."""
    def signbit(self) -> Tensor:
        """True where an element's sign bit is set, as it is for -0.0."""
    def signbit_(self) -> Tensor:
        """`signbit`, in place."""
    def sin(self) -> Tensor:
        """The sine of each element, given in radians."""
    def sin_(self) -> Tensor:
        """`sin`, in place."""
    def sinc(self) -> Tensor:
        """`sin(pi * input) / (pi * input)`, and 1 at 0."""
    def sinc_(self) -> Tensor:
        """`sinc`, in place."""
    def sinh(self) -> Tensor:
        """The hyperbolic sine of each element."""
    def sinh_(self) -> Tensor:
        """`sinh`, in place."""
    def slice_scatter(
        self,
        src: Tensor,
        dim: builtins.int = 0,
        start: builtins.int | None = None,
        end: builtins.int | None = None,
        step: builtins.int = 1,
    ) -> Tensor:
        """A copy with `src` in place of `start:end:step` along `dim`."""
    def slogdet(self) -> Any:
        """As `linalg.slogdet`."""
    def softmax(self, dim: builtins.int, dtype: _DType | None = None) -> Tensor:
        """Exponentials, scaled so that they sum to 1 along `dim`."""
    def sort(
        self,
        dim: builtins.int = -1,
        descending: builtins.bool = False,
        stable: builtins.bool | None = False,
    ) -> ValuesAndIndices:
        """The elements along `dim` in order, and where each came from."""
    def split(
        self, split_size_or_sections: Any = None, dim: builtins.int = 0, **named: Any
    ) -> builtins.tuple[Tensor, ...]:
        """Views of consecutive parts along `dim`, of one size or of the listed sizes."""
    def split_with_sizes(
        self, split_size_or_sections: Any = None, dim: builtins.int = 0, **named: Any
    ) -> builtins.tuple[Tensor, ...]:
        """Views of consecutive parts along `dim`, of one size or of the listed sizes."""
    def sqrt(self) -> Tensor:
        """The square root of each element."""
    def sqrt_(self) -> Tensor:
        """`sqrt`, in place."""
    def square(self) -> Tensor:
        """Each element times itself."""
    def square_(self) -> Tensor:
        """`square`, in place."""
    def squeeze(self, dim: Any = None, *more: builtins.int) -> Tensor:
        """A view without the dimensions of size 1, or without the named ones among them."""
    def squeeze_(self, dim: Any = None, *more: builtins.int) -> Tensor:
        """`squeeze`, in place."""
    def std(
        self,
        dim: Any = None,
        unbiased: builtins.bool | None = None,
        keepdim: builtins.bool = False,
        *,
        correction: builtins.float | None = None,
    ) -> Tensor:
        """The square root of `var`."""
    def stft(
        self,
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
    ) -> Tensor:
        """The Fourier transform of each of a signal's overlapping frames."""
    def storage(self) -> _TypedStorage:
        """The memory behind the tensor, as elements of its dtype."""
    def sub(self, other: Any, *, alpha: Any = 1) -> Self:
        """`input - alpha * other`, element by element."""
    def sub_(self, other: Any, legacy_other: Any = None, *, alpha: Any = 1) -> Tensor:
        """`sub`, in place."""
    def subtract(self, other: Any, *, alpha: Any = 1) -> Tensor:
        """`input - alpha * other`, element by element."""
    def subtract_(self, other: Any, legacy_other: Any = None, *, alpha: Any = 1) -> Tensor:
        """`sub`, in place."""
    def sum(self, dim: Any = None, keepdim: builtins.bool = False, *, dtype: Any = None) -> Tensor:
        """The total over `dim`, or of everything."""
    def sum_to_size(self, *size: Any) -> Tensor:
        """The sum over the dimensions that broadcasting from `size` would add."""
    def svd(self, some: builtins.bool = True, compute_uv: builtins.bool = True) -> Any:
        """The older `linalg.svd`, which gives `V` and not its transpose."""
    def swapaxes(self, axis0: builtins.int, axis1: builtins.int) -> Tensor:
        """A view with two dimensions exchanged."""
    def swapdims(self, dim0: builtins.int, dim1: builtins.int) -> Tensor:
        """A view with two dimensions exchanged."""
    def swapdims_(self, dim0: builtins.int, dim1: builtins.int) -> Tensor:
        """`transpose`, in place."""
    def t(self) -> Tensor:
        """A view of a matrix with rows and columns exchanged."""
    def t_(self) -> Tensor:
        """`t`, in place."""
    def take(self, index: Tensor) -> Tensor:
        """The elements at these positions of the flattened tensor."""
    def take_along_dim(self, indices: Tensor, dim: builtins.int | None = None) -> Tensor:
        """As `gather`, with indices that broadcast, such as `argsort` gives."""
    def tan(self) -> Tensor:
        """The tangent of each element, given in radians."""
    def tan_(self) -> Tensor:
        """`tan`, in place."""
    def tanh(self) -> Tensor:
        """The hyperbolic tangent of each element."""
    def tanh_(self) -> Tensor:
        """`tanh`, in place."""
    def tensor_split(
        self,
        indices_or_sections: builtins.int | Sequence[builtins.int] | Tensor | None = None,
        dim: builtins.int = 0,
        *,
        indices: Sequence[builtins.int] | None = None,
        sections: builtins.int | None = None,
    ) -> builtins.tuple[Tensor, ...]:
        """Views of parts along `dim`: this many of them, or cut at these indices."""
    def tile(self, *sizes: Any, dims: Sequence[builtins.int] | None = None) -> Tensor:
        """The whole tensor repeated this many times along each of its last dimensions."""
    def to(
        self,
        *targets: Any,
        device: Any = None,
        dtype: Any = None,
        non_blocking: builtins.bool = False,
        copy: builtins.bool = False,
        memory_format: Any = None,
    ) -> Tensor:
        """The tensor on another device or in another dtype. It is copied only if that differs."""
    def to_dense(self) -> Tensor:
        """The tensor with all its elements stored."""
    def to_sparse(
        self, sparse_dim: builtins.int | None = None, *, layout: _layout | None = None
    ) -> Tensor:
        """The nonzero elements, or the slices that hold one, in a sparse tensor."""
    def to_sparse_coo(
        self, sparse_dim: builtins.int | None = None, *, layout: _layout | None = None
    ) -> Tensor:
        """The nonzero elements, or the slices that hold one, in a sparse tensor."""
    def to_sparse_csc(self) -> Tensor:
        """The nonzero elements, column by column."""
    def to_sparse_csr(self) -> Tensor:
        """The nonzero elements, row by row."""
    def topk(
        self,
        k: builtins.int,
        dim: builtins.int = -1,
        largest: builtins.bool = True,
        sorted: builtins.bool = True,
    ) -> ValuesAndIndices:
        """The `k` largest or smallest elements along `dim`, and their indices."""
    def trace(self) -> Tensor:
        """The sum of a matrix's diagonal."""
    def transpose(self, dim0: builtins.int, dim1: builtins.int) -> Tensor:
        """A view with two dimensions exchanged."""
    def transpose_(self, dim0: builtins.int, dim1: builtins.int) -> Tensor:
        """`transpose`, in place."""
    def triangular_solve(
        self,
        A: Tensor,
        upper: builtins.bool = True,
        transpose: builtins.bool = False,
        unitriangular: builtins.bool = False,
    ) -> Any:
        """The older `linalg.solve_triangular`, with the right-hand side first."""
    def tril(self, diagonal: builtins.int = 0) -> Tensor:
        """A copy with zeros above the given diagonal."""
    def tril_(self, diagonal: builtins.int = 0) -> Tensor:
        """`tril`, in place."""
    def triu(self, diagonal: builtins.int = 0) -> Tensor:
        """A copy with zeros below the given diagonal."""
    def triu_(self, diagonal: builtins.int = 0) -> Tensor:
        """`triu`, in place."""
    def true_divide(self, other: Any, *, rounding_mode: builtins.str | None = None) -> Tensor:
        """`input / other`. `rounding_mode` may be "floor" or "trunc"."""
    def true_divide_(self, other: Any, *, rounding_mode: builtins.str | None = None) -> Tensor:
        """`div`, in place."""
    def trunc(self) -> Tensor:
        """Each element rounded toward zero to a whole number."""
    def trunc_(self) -> Tensor:
        """`trunc`, in place."""
    def type(self, dtype: Any = None, non_blocking: builtins.bool = False) -> Any:
        """The name of the tensor's legacy type, or the tensor converted to the given one."""
    def type_as(self, other: Tensor) -> Tensor:
        """The tensor with the dtype and device of `other`."""
    def unbind(self, dim: builtins.int = 0) -> builtins.tuple[Tensor, ...]:
        """A view of each slice along `dim`."""
    def unflatten(self, dim: builtins.int, sizes: Sequence[builtins.int]) -> Tensor:
        """A view with one dimension split into several."""
    def unfold(self, dimension: builtins.int, size: builtins.int, step: builtins.int) -> Tensor:
        """A view of the windows of `size` along a dimension, `step` apart."""
    def uniform_(
        self,
        a: builtins.float = 0.0,
        b: builtins.float = 1.0,
        *,
        generator: _Generator | None = None,
        **ends: Any,
    ) -> Tensor:
        """Fill with uniform random numbers from `a` up to `b`."""
    def unique(
        self,
        sorted: builtins.bool = True,
        return_inverse: builtins.bool = False,
        return_counts: builtins.bool = False,
        dim: builtins.int | None = None,
    ) -> Any:
        """The distinct elements or slices in order, and if asked their inverse and counts."""
    def unique_consecutive(
        self,
        return_inverse: builtins.bool = False,
        return_counts: builtins.bool = False,
        dim: builtins.int | None = None,
    ) -> Any:
        """As `unique`, but it only merges equal neighbours."""
    def unsafe_chunk(
        self, chunks: builtins.int, dim: builtins.int = 0
    ) -> builtins.tuple[Tensor, ...]:
        """Views of up to `chunks` parts of equal size along `dim`. The last may be smaller."""
    def unsafe_split(
        self, split_size_or_sections: Any = None, dim: builtins.int = 0, **named: Any
    ) -> builtins.tuple[Tensor, ...]:
        """Views of consecutive parts along `dim`, of one size or of the listed sizes."""
    def unsqueeze(self, dim: builtins.int) -> Tensor:
        """A view with a new dimension of size 1 at `dim`."""
    def unsqueeze_(self, dim: builtins.int) -> Tensor:
        """`unsqueeze`, in place."""
    def untyped_storage(self) -> _UntypedStorage:
        """The memory behind the tensor, as bytes."""
    def var(
        self,
        dim: Any = None,
        unbiased: builtins.bool | None = None,
        keepdim: builtins.bool = False,
        *,
        correction: builtins.float | None = None,
    ) -> Tensor:
        """The variance over `dim`, dividing by the count less `correction` (1 by default)."""
    def vdot(self, other: Tensor) -> Tensor:
        """As `dot`, with the first vector conjugated."""
    def view(self, *sizes: Any, size: Any = None, dtype: _DType | None = None) -> Tensor:
        """The same memory in another shape or dtype. One size may be -1."""
    def view_as(self, other: Tensor) -> Tensor:
        """`view` with the shape of `other`."""
    def vsplit(
        self, indices_or_sections: builtins.int | Sequence[builtins.int] | Tensor
    ) -> builtins.tuple[Tensor, ...]:
        """`tensor_split` across the rows."""
    def where(self, condition: Tensor, other: Any) -> Tensor:
        """This tensor where `condition` holds, and else `other`."""
    def xlogy(self, other: Tensor | builtins.complex) -> Tensor:
        """`input * log(other)`, and 0 where `input` is 0."""
    def xlogy_(self, other: Tensor | builtins.complex) -> Tensor:
        """`xlogy`, in place."""
    def zero_(self) -> Tensor:
        """Set every element to 0, in place."""
