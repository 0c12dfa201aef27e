import copy
import importlib
import io

import pytest

import tablab.torch
from support.oracle import assert_same_on
from support.twin import outcome, same_as_pytorch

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


@pytest.mark.filterwarnings("ignore:Sparse CS")
@pytest.mark.parametrize("place", ["cpu", "cuda"])
def test_compressed_matrices(place):
    def program(torch, device):
        starts, columns = (
            torch.tensor(x).int().to(device) for x in ([0, 2, 2, 5], [1, 3, 0, 1, 2])
        )
        values, dense = (torch.rand(*shape).to(device).requires_grad_() for shape in [(5,), (4, 2)])
        product = torch.sparse.mm(torch.sparse_csr_tensor(starts, columns, values, (3, 4)), dense)
        a, dense = torch.sparse_csr_tensor(starts, columns, values.detach()), dense.detach()
        by_columns, square = a.to_sparse_csc(), a @ a.t().to_sparse_csr()
        flags = [(str(x.layout), x.is_sparse, x.is_sparse_csr) for x in (a, a.t(), a.to_sparse())]
        return [
            (product, torch.autograd.grad(product.square().sum(), values), flags),
            (a.crow_indices(), a.col_indices(), a.values(), a.to_sparse().indices()),
            (
                by_columns.ccol_indices().long(),
                by_columns.row_indices().long(),
                by_columns.values(),
            ),
            (a @ dense[:, 0], a.t() @ product.detach(), square.to_dense(), (a * 2 + a).to_dense()),
            (a.to_dense().to_sparse_csr().crow_indices(), a.to_dense() + a),
            torch.sparse.addmm(product.detach(), a, dense, beta=2, alpha=3),
            torch.sparse.softmax(a.to_sparse(), 1).to_dense(),
            torch.sparse.log_softmax(a.to_dense().to_sparse(1), 0).to_dense(),
        ]

    assert_same_on(place, program)


@pytest.mark.parametrize("starts", [[1, 2, 3], [0, 3, 2], [0, 4, 3], [0, 3], []])
def test_bad_compressed_indices_are_refused(starts):
    with pytest.raises(RuntimeError, match="indices"):
        tablab.torch.sparse_csr_tensor(starts, [0, 1, 1], [1.0] * 3, (2, 2))


@pytest.mark.parametrize("place", ["cpu", "cuda"])
def test_sparse_adam_moves_the_rows_that_were_read_even_with_no_slope(place):
    def program(torch, device):
        table = torch.nn.Embedding(6, 3, sparse=True).to(device)
        optimizer = torch.optim.SparseAdam(table.parameters(), 0.1)
        for ids, weight in (([0, 1, 1], 1), ([1, 2, 4], 0), ([5, 2, 0], 1), ([3, 3, 3], 1)):
            optimizer.zero_grad()
            (table(torch.tensor(ids).to(device)).square().sum() * weight).backward()
            optimizer.step()
        return table.weight, optimizer.state_dict()["state"]

    assert_same_on(place, program)


@pytest.mark.parametrize("set_to_none", [True, False])
@pytest.mark.parametrize("place", ["cpu", "cuda"])
def test_sparse_adam_forgets_the_rows_of_a_gradient_that_the_model_cleared(place, set_to_none):
    def program(torch, device):
        table = torch.nn.Embedding(6, 3, sparse=True).to(device)
        optimizer = torch.optim.SparseAdam(table.parameters(), 0.1)
        for ids, is_skipped in (([0, 1], False), ([0, 2], True), ([3, 4], False)):
            loss = table(torch.tensor(ids).to(device)).square().sum()
            table.zero_grad(set_to_none)
            loss.backward()
            if not is_skipped:
                optimizer.step()
        return table.weight

    assert_same_on(place, program)


def test_what_sparse_tensors_cannot_do_is_named():
    links = tablab.torch.sparse_coo_tensor(PLACES, [1.0] * 5)
    for call in (links.relu, links.mean, lambda: links * links, lambda: links[0]):
        with pytest.raises(NotImplementedError, match="to_dense"):
            call()
    with pytest.raises(RuntimeError, match="inconsistent with indices"):
        tablab.torch.sparse_coo_tensor(PLACES, [1.0] * 5, (3, 3))


@pytest.mark.parametrize("where", ["cpu", "cuda"])
def test_stacks_of_compressed_matrices(where):
    stack = [[[1.0, 0, 2], [0, 3, 0]], [[0, 0, 0], [4, 5, 6]]]

    def program(torch, device):
        dense, x = torch.tensor(stack, device=device), torch.randn(2, 3, 4).to(device)
        rows, columns = dense.to_sparse_csr(), dense.to_sparse_csc()
        parts = rows.crow_indices(), rows.col_indices(), rows.values()
        by_columns = columns.ccol_indices(), columns.row_indices(), columns.values()
        again = torch.sparse_csr_tensor(*parts), torch.sparse_csc_tensor(*by_columns)
        wholes = [each.to_dense() for each in (*again, rows.transpose(1, 2), rows * 2)]
        # On the CPU, PyTorch multiplies only COO stacks.
        product = torch.bmm(rows if torch is tablab.torch else dense.to_sparse(), x)
        return parts, by_columns, wholes, product, rows._nnz()

    assert_same_on(where, program)
    with pytest.raises(RuntimeError, match="same number of specified elements"):
        tablab.torch.tensor([[[1.0, 0]], [[1, 1]]], device=where).to_sparse_csr()


@pytest.mark.parametrize("place", ["cpu", "cuda"])
@pytest.mark.parametrize("layout", ["sparse_coo", "sparse_csr"])
def test_changes_in_place(place, layout):
    def program(torch, device):
        dense = torch.tensor([[1.0, 0, 2], [0, 3, 0]], device=device)
        links, other = (x.to_sparse(layout=getattr(torch, layout)) for x in (dense, dense.flip(1)))
        same, values = links, links.values()
        links *= 3
        seen = [values.clone(), same.to_dense(), links.add_(other, alpha=2).to_dense()]
        if layout == "sparse_coo":
            links -= other
            seen += [same.to_dense(), links.div_(4).to_dense()]
        links.zero_()
        return seen, same.to_dense(), same._nnz(), other.to_dense(), dense

    assert_same_on(place, program)


def test_zeroing_a_sparse_gradient_reaches_its_tensor():
    links = tablab.torch.sparse_coo_tensor(PLACES, [1.0] * 5, requires_grad=True)
    tablab.torch.sparse.sum(links).backward()
    links.grad.zero_()
    assert not links.grad.to_dense().any()


@pytest.mark.parametrize("place", ["cpu", "cuda"])
def test_repeated_places_and_tying_terms_get_one_gradient(place):
    def program(torch, device):
        links = torch.sparse_coo_tensor(PLACES, [1.0] * 5, device=device, requires_grad=True)
        x = torch.ones(4, 2, device=device, requires_grad=True)
        torch.sparse.mm(links, x.detach()).square().sum().backward()
        largest = torch.sparse.mm(links.detach().coalesce().to_sparse_csr(), x, "amax")
        return links.grad.to_dense(), largest, torch.autograd.grad(largest.sum(), x)

    assert_same_on(place, program)


@same_as_pytorch(tolerance=(0, 0))
def test_a_model_normalises_keeps_and_reloads_its_links(torch):
    links = torch.sparse_coo_tensor(PLACES, torch.rand(5)).coalesce()
    model, scaled = torch.nn.Module(), (links * torch.rand(3, 1)).div(3)
    model.register_buffer("links", links.clone())
    model.load_state_dict({"links": scaled})
    total = links.add(links)
    links.to("cpu").div_(2)
    return [
        (model.links.to_dense(), total.values(), links.numel(), repr(links)),
        copy.deepcopy(scaled.requires_grad_()).requires_grad,
        outcome(torch.sparse.mm, links, torch.ones(4, 1, dtype=torch.int64)),
    ]


@pytest.mark.filterwarnings("ignore:Sparse CS")
@pytest.mark.parametrize(("place", "layout"), [("cpu", "sparse_csr"), ("cuda", "sparse_coo")])
def test_products_and_sums_give_the_gaps_a_gradient(place, layout):
    def program(torch, device):
        dense, x = torch.tensor([[1.0, 0, 2], [0, 3, 0]]).to(device), torch.rand(3, 2).to(device)
        kind, found = getattr(torch, layout), []
        for use in (
            lambda a: a @ x + torch.sparse.mm(a, x),
            lambda a: torch.mm(x.t(), (a * (dense + 1) + a).t()),
            lambda a: torch.sum(-a) + (dense + a),
            lambda a: torch.sparse.mm(a, x),
        ):
            leaf, source = dense.to_sparse(layout=kind), dense.clone().requires_grad_()
            for links in (leaf.requires_grad_(), leaf, source.to_sparse(layout=kind)):
                use(links).square().sum().backward()
            found += [str(leaf.grad.layout), leaf.grad.to_dense(), source.grad]
        return found

    assert_same_on(place, program, (1e-5, 1e-5))


@same_as_pytorch
def test_sums_over_dimensions(torch):
    links = torch.sparse_coo_tensor(PLACES, torch.arange(5, dtype=torch.int32))
    sums = links.sum(), links.sum(1), torch.sum(links, 0, keepdim=True), links.sum((0, 1))
    return [(each.is_sparse, each.to_dense()) for each in sums]


@pytest.mark.parametrize("place", ["cpu", "cuda"])
def test_a_sparse_parameter_moves_learns_and_reloads(place):
    def program(torch, device):
        model, x, file = torch.nn.Module(), torch.rand(4, 2).to(device), io.BytesIO()
        model.links = torch.nn.Parameter(torch.sparse_coo_tensor(PLACES, torch.rand(5)))
        optimizer = torch.optim.SGD(model.to(device).parameters(), 0.01, momentum=0.9)
        for step in range(3):
            optimizer.zero_grad(set_to_none=step != 1)
            torch.sparse.mm(model.links, x).square().sum().backward()
            optimizer.step()
        torch.save([model.links, model.state_dict()], file)
        links, state = torch.load(io.BytesIO(file.getvalue()))
        model.load_state_dict({"links": state["links"] * 2})
        kinds = [isinstance(each, torch.nn.Parameter) for each in (links, model.links, links * 2)]
        return links.to_dense(), model.links.to_dense(), kinds

    assert_same_on(place, program, (1e-5, 1e-5))


@pytest.mark.parametrize("layout", ["to_sparse", "to_sparse_csr"])
@same_as_pytorch
def test_a_sparse_weight_and_its_gradient_on_request(torch, layout):
    weight = getattr(torch.randn(4, 3).relu(), layout)().requires_grad_()
    x = torch.randn(2, 3, requires_grad=True)
    bias = None if weight.is_sparse else torch.rand(4)  # PyTorch takes none with COO.
    outputs = torch.nn.functional.linear(x, weight, bias), torch.sparse.mm(weight, x.t())
    gradients = [torch.autograd.grad(each.square().sum(), [weight, x]) for each in outputs]
    shown = [(each.to_dense(), str(each.layout)) for pair in gradients for each in pair]
    return outputs, shown, weight.grad


@same_as_pytorch
def test_the_old_constructors_are_types(torch):
    made = torch.sparse.LongTensor(torch.tensor(PLACES), torch.arange(5))
    kinds = torch.sparse.LongTensor, torch.sparse.HalfTensor
    product = torch.dsmm(made.float(), torch.rand(made.shape[1], 2))
    return product, [isinstance(made, each) for each in kinds]


@pytest.mark.parametrize("answer", ["none", "dense", "sparse"])
@same_as_pytorch
def test_a_custom_function_and_a_checkpoint_take_a_sparse_matrix(torch, answer):
    class Spread(torch.autograd.Function):
        @staticmethod
        def forward(ctx, links, x):
            ctx.save_for_backward(links, x)
            return torch.sparse.mm(links, x)

        @staticmethod
        def backward(ctx, grad):
            links, x = ctx.saved_tensors
            whole, places = grad @ x.t(), links._indices()
            listed = torch.sparse_coo_tensor(places, whole[tuple(places)], links.shape)
            return {"dense": whole, "sparse": listed}.get(answer), torch.sparse.mm(links.t(), grad)

    checkpoint = importlib.import_module(f"{torch.__name__}.utils.checkpoint").checkpoint
    values, x = torch.rand(5, requires_grad=True), torch.rand(4, 2, requires_grad=True)
    links = torch.sparse_coo_tensor(PLACES, values, (3, 4))
    again = checkpoint(torch.sparse.mm, links, x, use_reentrant=False)
    return torch.autograd.grad((Spread.apply(links, x) * again).sum(), [values, x])
