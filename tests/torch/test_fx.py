import copy
import importlib
import io
import math
import operator

import pytest

import tablab.torch as ours
from support.oracle import assert_same


def network(torch):
    importlib.import_module(f"{torch.__name__}.fx")

    class Net(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.layers = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.ReLU())
            self.gain = torch.nn.Parameter(torch.rand(4))
            self.register_buffer("shift", torch.rand(4))

        def forward(self, input, scale=2.0):
            rows, columns = input.shape
            hidden = self.layers(input) * self.gain + self.shift
            hidden = 1 - torch.nn.functional.gelu(hidden[: rows - 1]) / math.sqrt(columns)
            joined = torch.cat([hidden, input * torch.ones(4)]).clamp(max=math.inf)
            return {"sum": joined.sum(dim=1) * scale, "type": joined.to(torch.float64)}

    return Net()


def test_a_trace_has_pytorchs_nodes_values_and_gradients():
    def program(torch):
        model = network(torch)
        traced = torch.fx.symbolic_trace(model)
        nodes = [(node.op, node.name, len(node.users)) for node in traced.graph.nodes]
        x = torch.rand(5, 4)
        traced(x)["sum"].sum().backward()
        results = traced(x[:2], 3), torch.fx.Interpreter(traced).run(x)
        return nodes, results, model.gain.grad, sorted(traced.state_dict()), model(x)

    assert_same(program, tolerance=(1e-5, 1e-6))


def test_an_edited_graph_is_copied_and_saved():
    def program(torch):
        model = network(torch)
        traced = torch.fx.symbolic_trace(model)
        for node in traced.graph.nodes:
            if node.target is operator.add:
                with traced.graph.inserting_after(node):
                    other = traced.graph.call_function(torch.maximum, node.args)
                node.replace_all_uses_with(other)
                traced.graph.erase_node(node)
        traced.graph.lint()
        traced.recompile()
        torch.save(traced, file := io.BytesIO())
        loaded = torch.load(io.BytesIO(file.getvalue()), weights_only=False)
        x = torch.rand(3, 4)
        return [each(x) for each in (traced, copy.deepcopy(traced), loaded)]

    assert_same(program, tolerance=(1e-5, 1e-6))


def test_a_branch_needs_a_concrete_value_and_then_holds_to_it():
    def choose(x, doubles):
        return x * 2 if doubles else x

    with pytest.raises(ours.fx.proxy.TraceError, match="control flow"):
        ours.fx.symbolic_trace(choose)
    assert ours.nn.Linear(2, 1)(ours.ones(2)).shape == (1,)
    traced = ours.fx.symbolic_trace(choose, {"doubles": True})
    assert traced(ours.ones(1), True).tolist() == [2]
    with pytest.raises(AssertionError, match="doubles"):
        traced(ours.ones(1), False)
