import copy
import io
import operator

import pytest

import tablab.torch as ours
import torch as real
from support.oracle import assert_same, assert_same_on
from tablab import gpu

BOTH_DEVICES = pytest.mark.parametrize("name", ["cpu", "cuda"])


def network(torch, device="cpu"):
    nn = torch.nn
    model = nn.Sequential(
        nn.Linear(3, 4, bias=False), nn.BatchNorm1d(4), nn.Tanh(), nn.Linear(4, 1)
    )
    return model.to(device), torch.randn(8, 3).to(device)


@pytest.mark.parametrize("kind", ["SGD", "AdamW", "Adadelta", "NAdam", "ASGD", "Adafactor"])
def test_a_warm_step_neither_reads_the_gpu_nor_compiles(kind):
    weight = ours.ones(5, 4, device="cuda", requires_grad=True)
    weight.grad = ours.ones_like(weight)
    optimizer = getattr(ours.optim, kind)([weight])

    def work(steps):
        for _ in range(steps):
            optimizer.step()
            optimizer.param_groups[0]["lr"] *= 0.9
        ours.cuda.synchronize()
        return gpu.stats().readbacks, gpu.stats().fallbacks, gpu.pipelines.stats().compilations

    work(8)
    assert work(2) == work(4)
    assert (weight < 1).all()


@pytest.mark.parametrize("search", [None, "strong_wolfe"])
def test_lbfgs_takes_pytorchs_path_down_rosenbrocks_valley(search):
    def program(torch):
        point = torch.tensor([-1.2, 1.0], dtype=torch.float64, requires_grad=True)
        optimizer = torch.optim.LBFGS([point], history_size=3, line_search_fn=search)
        visited = []

        def closure():
            optimizer.zero_grad()
            loss = (1 - point[0]) ** 2 + 100 * (point[1] - point[0] ** 2) ** 2
            loss.backward()
            visited.append(point.detach().clone())
            return loss

        return [optimizer.step(closure) for _ in range(2)], visited

    assert_same(program, tolerance=(1e-5, 1e-5))


def test_a_users_optimizer_gets_groups_hooks_and_a_repr():
    def program(torch):
        class SignDescent(torch.optim.Optimizer):
            def __init__(self, params):
                super().__init__(params, {"lr": 0.1})

            @torch.no_grad()
            def step(self, closure=None):
                for group in self.param_groups:
                    for parameter in group["params"]:
                        parameter -= group["lr"] * parameter.grad.sign()

        model, inputs = network(torch)
        optimizer, calls = SignDescent(model[0].named_parameters()), []
        optimizer.add_param_group({"params": model[3].named_parameters(), "lr": 0.5})
        handle = optimizer.register_step_post_hook(lambda *arguments: calls.append(len(arguments)))
        for _ in range(2):
            model(inputs).exp().sum().backward()
            optimizer.step()
            optimizer.zero_grad(set_to_none=False)
            handle.remove()
        return model.state_dict(), model[0].weight.grad, calls, repr(optimizer)

    assert_same(program)


@BOTH_DEVICES
def test_weight_averaging(name):
    def program(torch, device):
        swa = torch.optim.swa_utils
        model, inputs = network(torch, device)
        averages = [
            swa.AveragedModel(model),
            swa.AveragedModel(model, multi_avg_fn=swa.get_ema_multi_avg_fn(0.9)),
        ]
        for _ in range(3):
            model[0].weight.data.add_(1)
            for average in averages:
                average.update_parameters(model)
        swa.update_bn([inputs, inputs * 2], averages[0])
        return [average.state_dict() for average in averages]

    assert_same_on(name, program)


@BOTH_DEVICES
@pytest.mark.parametrize(
    ("rule", "options"),
    [
        ("SGD", {"momentum": 0.9}),
        ("SGD", {"momentum": 0.9, "dampening": 0.5}),
        ("AdamW", {"amsgrad": True}),
        ("RMSprop", {}),
    ],
)
def test_the_scaler_skips_overflows_and_adapts(name, rule, options):
    def program(torch, device):
        model, inputs = network(torch, device)
        optimizer = getattr(torch.optim, rule)(model.parameters(), 0.01, **options)
        scaler, scales, saved = torch.amp.GradScaler(device, growth_interval=2), [], []
        for factor in (1e38, 1, 1e38, 1, 1, 1):
            optimizer.zero_grad()
            scaler.scale(model(inputs).square().mean() * factor).backward()
            scaler.unscale_(optimizer)
            scaler.step(optimizer)
            scaler.update()
            scales.append(scaler.get_scale())
            if len(scales) == 4:
                saved = copy.deepcopy(optimizer.state_dict()["state"])
        optimizer.step()
        return list(model.parameters()), scales, scaler.state_dict(), saved

    assert_same_on(name, program)


def test_each_parameter_has_its_own_count_of_scaled_steps(device):
    def program(torch, device):
        model, inputs = network(torch, device)
        optimizer, scaler = torch.optim.Adam(model.parameters(), 0.01), torch.amp.GradScaler(device)
        for step in range(4):
            optimizer.zero_grad()
            scaler.scale(model(inputs).square().mean()).backward()
            scaler.step(optimizer)
            scaler.update()
            for value in optimizer.state[model[0].weight].values() if step == 1 else ():
                value.zero_()
        torch.save(optimizer, file := io.BytesIO())
        loaded = torch.load(io.BytesIO(file.getvalue()), "cpu", weights_only=False)
        for parameter in loaded.state:
            parameter.grad = torch.ones_like(parameter)
        loaded.step()
        return list(model.parameters()), [each["step"].item() for each in loaded.state.values()]

    assert_same_on("cuda", program)


@pytest.mark.parametrize("rule", ["SGD", "AdamW"])
def test_a_scaled_step_reads_nothing(device, rule):
    model, inputs = network(ours, "cuda")
    optimizer, scaler = getattr(ours.optim, rule)(model.parameters()), ours.amp.GradScaler()
    before = gpu.stats().readbacks
    for _ in range(3):
        scaler.scale(model(inputs).square().mean()).backward()
        scaler.step(optimizer)
        scaler.update()
    assert gpu.stats().readbacks == before


@BOTH_DEVICES
def test_compile_and_script_change_no_result(name):
    real.manual_seed(0)
    model, inputs = network(real)
    expected = model(inputs).tolist()
    ours.manual_seed(0)
    model, inputs = network(ours, name)
    compiled = ours.compile(model, mode="reduce-overhead")
    actual = ours.compile(fullgraph=True)(lambda x: ours.jit.script(compiled)(x))(inputs)
    real.testing.assert_close(actual.tolist(), expected, rtol=1.3e-6, atol=1e-5)
    assert list(compiled.state_dict()) == [f"_orig_mod.{key}" for key in model.state_dict()]
    compiled.eval().note = "shared"
    assert (model.training, model.note, compiled.note) == (False, "shared", "shared")


@pytest.mark.parametrize(
    ("code", "named"),
    [
        ("t.optim.Adam([t.ones(1)], differentiable=True)", "differentiable"),
        ("t.compile(abs, backend=print)", "backend"),
        ("t.onnx.export(None)", "onnx"),
        ("t.distributed.init_process_group()", "distributed"),
        ("t.hub.load('someone/something', 'model')", "source='local'"),
    ],
)
def test_what_is_missing_is_named(code, named):
    with pytest.raises(NotImplementedError, match=named):
        eval(code, {"t": ours})


@pytest.mark.parametrize("other", ["2.2", "2.13", "2.13.0", "2.100", "1.9.1", (2, 4), (3,)])
def test_the_version_compares_as_a_version(other):
    local = real.torch_version.TorchVersion(str(ours.__version__))
    for compare in (operator.lt, operator.le, operator.gt, operator.ge):
        assert compare(ours.__version__, other) == compare(local, other)


def test_free_memory_leaves_out_what_is_allocated(device):
    held = ours.ones(1 << 18, device="cuda")
    assert held.sum().item() == 1 << 18
    free, total = ours.cuda.mem_get_info()
    assert total - free >= 1 << 20
    assert total == ours.cuda.get_device_properties(0).total_memory


@pytest.mark.filterwarnings("ignore:.*duplicate parameters")
@pytest.mark.parametrize("place", ["cpu", "cuda"])
@pytest.mark.parametrize(
    "call",
    [
        "SGD(given, 0.1, momentum=0.9, dampening=0.2, weight_decay=0.1)",
        "SGD(given, 0.1, momentum=0.9, nesterov=True)",
        "AdamW(given, 0.1)",
        "RMSprop(given, momentum=0.5)",
    ],
)
def test_a_parameter_that_is_listed_twice_takes_two_steps(place, call):
    def program(torch, device):
        tied, other = (torch.randn(3).to(device).requires_grad_() for _ in range(2))
        optimizer = eval(f"optim.{call}", {"optim": torch.optim, "given": [tied, other, tied]})
        for _ in range(3):
            optimizer.zero_grad()
            (tied * other).square().sum().backward()
            optimizer.step()
        return tied, other

    assert_same_on(place, program, (1e-5, 1e-5))


@BOTH_DEVICES
def test_a_users_scalar_state_is_loaded_beside_its_parameter(name):
    def program(torch, device):
        weight = torch.ones((), device=device)
        optimizer = torch.optim.Optimizer([weight], {})
        optimizer.state[weight]["mu"] = torch.ones((), device=device)
        optimizer.load_state_dict(optimizer.state_dict())
        return optimizer.state[weight]["mu"].add_(weight)

    assert_same_on(name, program)


def test_adagrad_starts_every_group_from_the_same_sum():
    def program(torch):
        weight = torch.ones(2, requires_grad=True)
        group = {"params": [weight], "initial_accumulator_value": 2.0}
        optimizer = torch.optim.Adagrad([group], 0.5, initial_accumulator_value=3.0)
        weight.sum().backward()
        optimizer.step()
        return weight

    assert_same(program, tolerance=(1e-6, 1e-6))
