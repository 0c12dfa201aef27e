import importlib

from support.twin import outcome, same_as_pytorch


@same_as_pytorch
def test_pruning_in_rounds_and_across_layers(torch):
    prune = importlib.import_module(f"{torch.__name__}.nn.utils.prune")
    first, second = model = torch.nn.Sequential(torch.nn.Linear(6, 8), torch.nn.Linear(8, 5))
    prune.random_unstructured(first, "weight", 0.3)
    prune.ln_structured(first, "weight", 2, n=2, dim=0)
    prune.random_structured(first, "weight", 0.5, dim=1)
    prune.l1_unstructured(first, "bias", 3)
    prune.l1_unstructured(first, "bias", 0.4)
    together = [(first, "weight"), (second, "weight")]
    prune.global_unstructured(together, prune.L1Unstructured, amount=0.25)
    model(torch.rand(3, 6)).sum().backward()
    pruned = {name: value.clone() for name, value in model.state_dict().items()}
    prune.remove(second, "weight")
    final = list(model.state_dict().items())
    refusals = [outcome(prune.l1_unstructured, second, "bias", amount) for amount in (6, 1.5)]
    flags = prune.is_pruned(model), prune.is_pruned(second)
    return pruned, first.weight_orig.grad, final, refusals, flags


@same_as_pytorch
def test_a_container_lists_the_rounds(torch):
    prune = importlib.import_module(f"{torch.__name__}.nn.utils.prune")
    layer = prune.identity(torch.nn.Linear(6, 8), "weight")
    prune.l1_unstructured(layer, "weight", 5)
    prune.ln_structured(layer, "weight", 2, n=1, dim=0)
    (hook,) = layer._forward_pre_hooks.values()
    names = [type(each).__name__ for each in (hook, *hook)]
    return names, len(hook), hook[1].amount, hook.prune(torch.rand(8, 6), layer.weight_mask)
