import collections
import random
from itertools import islice

import numpy as np
import pytest

import tablab.torch as ours
import torch as real
from conformance.values import assert_matches, observe
from support.oracle import assert_same

Point = collections.namedtuple("Point", "x y")
# The oracle's workers are real processes.
pytestmark = pytest.mark.filterwarnings("ignore:.*(worker processes|fork)")


@pytest.mark.parametrize(
    "code",
    [
        "d.DataLoader(rows, 4, shuffle=True)",
        "d.DataLoader(rows, 4, shuffle=True, drop_last=True, generator=seeded)",
        "d.DataLoader(rows, 4, shuffle=True, num_workers=2, persistent_workers=True)",
        "d.DataLoader(rows, None, shuffle=True)",
        "d.DataLoader(rows, 4, sampler=d.RandomSampler(rows, True, 40))",
        "d.DataLoader(rows, 4, sampler=d.RandomSampler(rows, False, 25, seeded))",
        "d.DataLoader(rows, 4, sampler=d.SubsetRandomSampler([7, -2, 3, 5, 1]))",
        "d.DataLoader(rows, 4, sampler=d.WeightedRandomSampler(range(10), 9))",
        "d.DataLoader(rows, 4, sampler=d.DistributedSampler(rows, 3, 2))",
        "d.DataLoader(rows, batch_sampler=[[1, 2], (3,)], collate_fn=len)",
        "d.DataLoader(d.random_split(rows, [0.55, 0.45])[1], 3, True)",
        "d.DataLoader(d.Subset(rows + rows, t.tensor([12, 3, 19])), 2)",
        "d.DataLoader(d.Subset(rows, t.tensor([2, 3, 9])), 2)",
        "d.DataLoader(d.StackDataset(a=rows, b=range(10)), 4)",
    ],
)
def test_two_epochs_come_in_pytorchs_order(code):
    def program(torch):
        data = torch.utils.data
        rows = data.TensorDataset(torch.arange(20.0).view(2, 10).T, torch.arange(10))
        seeded = torch.Generator().manual_seed(3)
        loader = eval(code, {"t": torch, "d": data, "rows": rows, "seeded": seeded})
        return len(loader), [[(batch, torch.rand(1)) for batch in loader] for _ in range(2)]

    assert_same(program)


def test_samples_are_collated_as_in_pytorch():
    def program(torch):
        def sample(n):
            arrays = [np.full((2, 1), n, np.float32), np.int16(n), np.float64(n), torch.ones(2)]
            return {"point": Point(n, n / 2), "flag": n > 0, "name": str(n), "arrays": arrays}

        batch = torch.utils.data.default_collate([sample(n) for n in range(3)])
        return (
            batch,
            type(batch["point"]).__name__,
            torch.utils.data.default_convert(sample(1))["arrays"],
        )

    assert_same(program)


@pytest.mark.parametrize(
    "batch", [[None], [[1], [1, 2]], [np.ones(1), np.ones(2)], [np.array(["a"])]]
)
def test_what_cannot_be_collated_raises_as_in_pytorch(batch):
    with pytest.raises((TypeError, RuntimeError)) as expected:
        real.utils.data.default_collate(batch)
    with pytest.raises(expected.type):
        ours.utils.data.default_collate(batch)


@pytest.mark.parametrize("workers", [0, 2])
def test_workers_shard_and_draw_as_processes_would(workers):
    def epochs(torch):
        data = torch.utils.data

        class Stream(data.IterableDataset):
            def __iter__(self):
                info = data.get_worker_info()
                for n in range(info.id, 7 + 4 * info.id, 2) if info else range(7):
                    yield n, torch.rand(1), random.random(), np.random.rand()

        torch.manual_seed(0)
        random.seed(0)
        np.random.seed(0)
        loader = data.DataLoader(Stream(), 2, num_workers=workers)
        batches = [list(loader), list(loader)]
        return observe(torch, [batches, torch.rand(1), random.random(), np.random.rand()])

    assert_matches(epochs(ours), epochs(real))


def test_a_subclass_that_changes_samples_is_not_bypassed():
    class Doubled(ours.utils.data.TensorDataset):
        def __getitem__(self, index):
            return 2 * self.tensors[0][index]

    subset = ours.utils.data.Subset(Doubled(ours.arange(4)), [1, 3])
    assert next(iter(ours.utils.data.DataLoader(subset, 2))).tolist() == [2, 6]


def iterable(torch, **members):
    return type("Stream", (torch.utils.data.IterableDataset,), members)()


@pytest.mark.parametrize("options", [{}, {"drop_last": True}, {"batch_size": None}])
def test_a_dataset_that_is_its_own_iterator_starts_once_an_epoch(options):
    def program(torch):
        def start(self):
            self.left = torch.randperm(5).tolist()
            return self

        def take(self):
            if not self.left:
                self.left = [9]
                raise StopIteration
            return self.left.pop()

        dataset = iterable(torch, __iter__=start, __next__=take)
        loader = torch.utils.data.DataLoader(dataset, **{"batch_size": 2} | options)
        epochs = (iter(loader) for _ in range(2))
        return [(torch.rand(1), list(islice(batches, 9))) for batches in epochs]

    assert_same(program)


@pytest.mark.parametrize("workers", [0, 1])
def test_a_stream_goes_on_after_a_batch_that_raises(workers):
    def program(torch):
        dataset = iterable(torch, __iter__=lambda self: map(torch.ones, [1, 2, 3, 3]))
        batches = iter(torch.utils.data.DataLoader(dataset, 2, num_workers=workers))
        with pytest.raises(RuntimeError, match="size"):
            next(batches)
        return list(batches)

    assert_same(program)


@pytest.mark.parametrize("options", [{}, {"num_workers": 2, "persistent_workers": True}])
def test_a_sampler_draws_when_pytorchs_does(options):
    def program(torch):
        class Sampler:
            def __iter__(self):
                order = torch.randperm(7).tolist()
                return ([each, int(torch.randint(7, ()))] for each in order)

        loader = torch.utils.data.DataLoader(range(7), batch_sampler=Sampler(), **options)
        return [[(batch, torch.rand(1)) for batch in loader] for _ in range(2)]

    assert_same(program)
