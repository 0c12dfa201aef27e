import pytest

import tablab.torch
from support.oracle import assert_same_on

PLACES = [[0, 2, 2, 0, 1], [1, 3, 0, 1, 1]]


@pytest.mark.parametrize("place", ["cpu", "cuda"])
def test_a_graph_convolution_and_its_gradients(place):
    def program(torch, device):
        values, features = (
            torch.rand(*shape).to(device).requires_grad_() for shape in [(5,), (4, 2)]
        )
        holder = torch.nn.Module()
        holder.register_buffer(
            "links", torch.sparse.FloatTensor(torch.tensor(PLACES), torch.rand(5))
        )
        links = torch.sparse_coo_tensor(torch.tensor(PLACES).to(device), values, (3, 4))
        spread = torch.sparse.mm(links, features)
        joined = (links.detach() * 2 + holder.to(device).links).coalesce()
        return [
            (spread, torch.autograd.grad(spread.square().sum(), [values, features])),
            (joined.indices(), joined.values(), joined.to_dense(), tuple(joined.t().shape)),
            (torch.spmm(joined, features), joined @ features[:, 0], features.t() @ joined.t()),
            (torch.mm(joined, features), torch.matmul(joined, features), joined.mm(features)),
            torch.sparse.sum(joined, 1).to_dense(),
            joined.to_dense().to_sparse().indices(),
        ]

    assert_same_on(place, program)


def test_what_sparse_tensors_cannot_do_is_named():
    links = tablab.torch.sparse_coo_tensor(PLACES, [1.0] * 5)
    for call in (links.relu, links.sum, lambda: links * links, lambda: links[0]):
        with pytest.raises(NotImplementedError, match="to_dense"):
            call()
    with pytest.raises(RuntimeError, match="inconsistent with indices"):
        tablab.torch.sparse_coo_tensor(PLACES, [1.0] * 5, (3, 3))
