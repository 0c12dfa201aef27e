"""The old constructors of sparse tensors on the GPU, such as `FloatTensor`."""

from tablab.torch.sparse._creation import legacy_sparse_types as _legacy_types

globals().update(_legacy_types(__name__, True))
