"""Results share memory with their inputs exactly where PyTorch's do."""

import copy
import io
import pickle

import numpy as np
import pytest

from support.oracle import assert_same_on
from support.twin import outcome

pytestmark = pytest.mark.parametrize("device", ["cpu", "cuda"])
CLOSE = (1e-5, 1e-5)

LAZY_VIEWS = [
    "z.conj()",
    "z.mH",
    "z.H[1:]",
    "t.adjoint(z).diagonal()",
    "t.conj(z).view(-1)[1::2]",
    "z.conj().imag",
    "z.mH.real",
    "z.conj().imag.select(1, 0)",
    "z.conj()[0].conj()",
    "z.conj().unsqueeze(0)",
]
WRITES = [
    "v.mul_(s)",
    "v.__iadd__(s)",
    "v.__setitem__(0, s)",
    "v.__setitem__(t.tensor([0]), s)",
    "v.masked_fill_(v.real > 0, 3)",
    "v.cumsum_(0)",
    "t.sin_(v)",
]


def numbers(torch, device, *shape):
    return torch.randn(shape, dtype=torch.complex64).to(device)


@pytest.mark.parametrize("view", LAZY_VIEWS)
def test_writes_pass_both_ways_through_a_conjugate_with_their_gradients(view, device):
    def program(t, device):
        found = []
        for write in WRITES:
            leaf, factor = (numbers(t, device, *n).requires_grad_() for n in [(2, 3), ()])
            z = leaf * 1
            v = eval(view, {"t": t, "z": z})
            eval(write, {"t": t, "v": v, "s": factor if v.is_complex() else factor.imag})
            z.mul_(2 - 1j)
            loss = (z * numbers(t, device, 2, 3)).real.sum() + (v * (1 + 2j)).imag.sum()
            slopes = t.autograd.grad(loss, [leaf, factor], materialize_grads=True)
            found.append([z, v, v.is_conj(), v.is_neg(), v.stride(), slopes])
        return found

    assert_same_on(device, program, CLOSE)


def test_a_conjugate_is_one_wherever_it_goes(device):
    def program(t, device):
        z = numbers(t, device, 2, 2)
        c, holder, file = z.conj(), t.zeros_like(z), io.BytesIO()
        holder.data = c
        kind = type("Kind", (t.Tensor,), {})
        aliases = [c.detach(), c.data, holder, t.nn.Parameter(c), z.as_subclass(kind).conj()]
        copies = [c.clone(), c.resolve_conj(), c.conj_physical(), copy.deepcopy(c), c[[0]]]
        with t.no_grad():
            for each in (*aliases, *copies):
                each[0].add_(1j)
        t.add(z.clone(), 2j, out=c)
        t.save([z, c], file)
        loaded = t.load(io.BytesIO(file.getvalue()))
        loaded[0].mul_(2)
        refusals = [c.cpu().numpy, c.imag.cpu().numpy] if device == "cpu" else []
        assert all(outcome(each) == "RuntimeError" for each in refusals)
        return [
            [z, loaded, pickle.loads(pickle.dumps(c.imag)), c.numpy(force=True).tolist()],
            [(x.clone(), x.is_conj(), type(x).__name__) for x in (*aliases, *copies)],
            [outcome(t.view_as_real, c), outcome(c.view, t.float32), f"{c[0, 0]:.2f}"],
            [c.data_ptr() == z.data_ptr(), repr(c.cpu()), type(aliases[-1] + 1) is kind],
        ]

    assert_same_on(device, program, CLOSE)


def test_a_conjugate_serves_as_a_leaf_and_under_transforms(device):
    def twist(z):
        z = z * 1
        z.mH[0].mul_(z[1, 0].clone())
        return (z.conj().real * z.mH).sin()

    def program(t, device):
        z, batch = numbers(t, device, 2, 2), numbers(t, device, 3, 2, 2)
        weight = t.nn.Parameter(z.mH)
        weight.register_hook(lambda grad: grad.conj())
        twist(weight).abs().sum().backward()
        t.optim.SGD([weight], lr=0.1).step()
        pushed = t.func.jvp(twist, (batch[0].conj(),), (batch[1],))
        return z, weight.grad, t.vmap(twist)(batch.conj()), pushed, weight.conj().grad_fn.name()

    assert_same_on(device, program, (1e-4, 1e-4))


def test_memory_made_in_inference_mode_says_so(device):
    def program(t, device):
        old = t.ones(2, 2, device=device)
        with t.inference_mode():
            made = [old + 1, old[0], old.detach(), old.clone(), t.zeros(1, device=device)]
            with t.no_grad():
                made.append(old @ old)
            with t.inference_mode(False):
                made.append(old * 2)
        made += [made[0][0], made[0].detach(), made[0].clone(), t.inference_mode()(t.neg)(old)]
        return [each.is_inference() for each in made], t.is_inference_mode_enabled()

    assert_same_on(device, program)


def test_an_index_with_no_dimensions_picks_a_view(device):
    def program(t, device):
        table, (first, second) = t.randn(3, 4, 2).to(device), t.tensor([0, 2], device=device)
        table[first][second] += 1
        table[np.array(1)].zero_()
        row = table[second]
        table[second] = 5
        return table, row, table[first, :, t.tensor([1, 0, 1], device=device)]

    assert_same_on(device, program)


@pytest.mark.parametrize(
    "call",
    [
        "x[:, n:]",
        "x.unfold(1, n, n).clone()",
        "x.diagonal(n, 2, 3).clone()",
        "x.as_strided((2, 2), (1, 3), n)",
        "t.fft.fft(x, n)",
        "t.fft.irfft2(x.cfloat(), (4, n))",
        "F.conv2d(x, x[:, :, :2, :2], None, (n, 1), (1, n), (n, n))",
        "F.conv2d(x, x.reshape(-1, 6 // int(n), 2, 2)[:6], groups=n)",
        "F.max_pool2d(x, (n, 2), (1, n))",
        "F.group_norm(x, n)",
        "F.layer_norm(x[..., : int(n)], (n,))",
        "F.cross_entropy(x[0, 0], t.arange(6, device=x.device), ignore_index=n)",
    ],
)
def test_a_size_held_in_a_tensor_is_read_at_each_call(call, device):
    def program(t, device):
        x, n = t.randn(2, 6, 6, 6).to(device), t.tensor(2)
        names = {"t": t, "F": t.nn.functional, "x": x, "n": n}
        first = eval(call, names)
        n += 1
        return first, eval(call, names)

    assert_same_on(device, program)


def test_copies_and_aliases_that_are_no_ops_results(device):
    def program(t, device):
        x, buffer = t.arange(6.0, device=device), bytearray(8)
        t.neg(t.ones(2, device=device), out=x[3:3])
        t.empty(0, device=device).set_(x.untyped_storage(), 1, (2,), (1,)).fill_(7)
        t.asarray(buffer, dtype=t.int32).add_(1)
        copies = copy.deepcopy([x.view(t.int32), x[2:]])
        copies[0].zero_()
        sparse = x.view(2, 3).to_sparse()
        for each in (sparse.clone(), sparse.t()):
            each._indices().zero_(), each._values().zero_()
        refused = [outcome(t.asarray, y, dtype=t.half, copy=False) for y in (x, [1], np.ones(1))]
        return x, list(buffer), copies, sparse.to_dense(), refused, t.asarray(x, copy=False) is x

    assert_same_on(device, program)


def test_writes_that_history_must_not_miss(device):
    def program(t, device):
        class Reverse(t.autograd.Function):
            forward = staticmethod(lambda context, x: x)
            backward = staticmethod(lambda context, grad: -grad)

        def slope(write):
            hidden = leaf * 2
            reverse = Reverse.apply(hidden)
            write(hidden, reverse)
            return t.autograd.grad((reverse * leaf).sum(), leaf)

        leaf = t.randn(3).to(device).requires_grad_()
        writes = [lambda a, b: a.mul_(2), lambda a, b: b.relu_(), lambda a, b: b[0].zero_()]
        compared = (leaf * 1).gt_(0)
        return [
            [outcome(slope, each) for each in writes],
            slope(lambda a, b: None),
            t.autograd.grad((compared * leaf).sum(), leaf),
        ]

    assert_same_on(device, program)


def test_a_traced_module_shares_its_tensors_and_keeps_its_mode(device):
    def program(t, device):
        layers = t.nn.Linear(2, 2), t.nn.BatchNorm1d(2), t.nn.Dropout()
        model, x = t.nn.Sequential(*layers).to(device), t.randn(4, 2).to(device)
        scripted, traced = t.jit.script(model).eval(), t.jit.trace(model.eval(), x)
        model.train(), traced.train(), model[0].weight.data.mul_(2)
        return scripted(x), traced(x), model.training

    assert_same_on(device, program, CLOSE)


def test_a_factor_is_plain_and_a_solver_takes_a_conjugate(device):
    def program(t, device):
        a = numbers(t, device, 2, 2)
        upper = t.linalg.cholesky(a @ a.mH, upper=True)
        solved = t.linalg.lu_solve(*t.linalg.lu_factor(a), a.mH, left=False)
        return t.view_as_real(upper), solved

    assert_same_on(device, program, (1e-4, 1e-4))
