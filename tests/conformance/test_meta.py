"""On meta tensors an op gives a meta result of PyTorch's shape and dtype, or it raises."""

import warnings

import pytest

import tablab.torch as ours
from conformance import calls, op_db, record, values

PASSING = [
    name
    for name, statuses in record.load("op_db", "cpu").items()
    if statuses.get("float32") == record.PASS
]


def differences(case):
    call = calls.find_call(ours, case.name, case.full_name, case.is_method)
    arguments, keywords = values.unpack(ours, (case.arguments, case.keywords), "meta")
    output = call(*arguments, **keywords)
    for label, tensor in values.leaves(output, "output"):
        if isinstance(tensor, ours.Tensor):
            found = (tensor.device.type, tuple(tensor.shape), values.short_name(tensor.dtype))
            wanted = case.expected[label]
            if found != ("meta", wanted.values.shape, wanted.dtype):
                yield f"{case.full_name} {case.describe()}: {found}"


@pytest.mark.slow
def test_no_op_makes_up_values():
    wrong, working = [], 0
    for name in PASSING:
        for case in op_db.cases(name, "float32", limit=1, seed=op_db.SEED):
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                try:
                    wrong += list(differences(case))
                except (NotImplementedError, RuntimeError, TypeError) as error:
                    if "meta" not in str(error):
                        wrong.append(f"{name}: {error!r}")
                else:
                    working += 1
    assert not wrong, "\n".join(wrong)
    assert working >= 400
