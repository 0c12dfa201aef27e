"""DataLoader workers against PyTorch's, which are real processes."""

import collections
import random
import tempfile
import threading
import tracemalloc
import types

import numpy as np
import pytest
from PIL import Image

import tablab.torch as ours
from support.oracle import assert_same

pytestmark = pytest.mark.filterwarnings("ignore:.*(worker processes|fork)")

# Rows of this width make an array that is lent to workers, where a narrow one is copied.
WIDE = 100_000
TABLE = np.ones((4, 1))
visits = 0


def two_epochs(torch, dataset, **options):
    loader = torch.utils.data.DataLoader(dataset, **{"batch_size": 2, "num_workers": 2} | options)
    return [list(loader), list(loader)]


class Samples:
    def __init__(self, read, **state):
        self.read = read
        vars(self).update(state)

    def __len__(self):
        return 4

    def __getitem__(self, index):
        return self.read(self, index)


def halve_a_row(own, index):
    row = own.values[index]
    row /= 2
    return float(row[0])


EDITS = {
    "array": lambda torch, width: Samples(halve_a_row, values=np.ones((4, width))),
    "tensor": lambda torch, width: Samples(halve_a_row, values=torch.ones(4, width)),
    "list of arrays": lambda torch, width: Samples(halve_a_row, values=list(np.ones((4, width)))),
    "through from_numpy": lambda torch, width: Samples(
        lambda own, i: torch.from_numpy(own.values[i]).mul_(3)[0], values=np.ones((4, width))
    ),
    "a row that others read": lambda torch, width: Samples(
        lambda own, i: (torch.rand(1), halve_a_row(own, 0) if i else 0.0),
        values=np.ones((4, width)),
    ),
}


@pytest.mark.parametrize("persistent", [False, True])
@pytest.mark.parametrize("width", [1, WIDE])
@pytest.mark.parametrize("name", EDITS)
def test_an_edit_stays_in_its_worker(name, width, persistent):
    def program(torch):
        dataset = EDITS[name](torch, width)
        subset = torch.utils.data.Subset(dataset, [0, 0, 1, 2, 3, 1])
        epochs = two_epochs(torch, subset, persistent_workers=persistent)
        return epochs, [float(row[0]) for row in dataset.values]

    assert_same(program)


def test_containers_generators_and_resources_are_as_after_a_fork():
    def read(own, index):
        record = own.records[index]
        record["tokens"].append(index)
        own.recent.append(index)
        own.counts["all"] += 1
        own.images[index].paste(own.images[index].getpixel((0, 0)) + 1, (0, 0, 1, 1))
        own.settings.seen += 1
        with own.lock:
            draws = own.rng.random(), own.python_rng.random(), own.draw()
        sizes = len(record["tokens"]), len(own.recent), own.counts["all"], own.settings.seen
        return sizes, draws, own.images[index].getpixel((0, 0)), own.file.closed

    def program(torch):
        with tempfile.NamedTemporaryFile() as file:
            dataset = Samples(
                read,
                records=[{"tokens": [0]} for _ in range(4)],
                recent=collections.deque(maxlen=3),
                counts=collections.Counter(),
                images=[Image.new("L", (1, 1)) for _ in range(4)],
                settings=types.SimpleNamespace(seed=1, seen=0),
                rng=np.random.default_rng(1),
                python_rng=random.Random(2),
                draw=random.random,
                lock=threading.Lock(),
                file=file,
            )
            return two_epochs(torch, dataset), dataset.records, file.closed

    assert_same(program)


def test_globals_closures_and_class_attributes_are_each_workers_own():
    def program(torch):
        offset = 0

        class Counted(torch.utils.data.Dataset):
            cache = {}  # noqa: RUF012

            def __len__(self):
                return 4

            def __getitem__(self, index):
                global visits
                visits += 1
                TABLE[index] *= 2
                self.cache[index] = None
                return visits, TABLE[index, 0], len(self.cache), offset

        def start(worker):
            nonlocal offset
            offset += 10 + worker
            torch.set_grad_enabled(False)

        epochs = two_epochs(torch, Counted(), worker_init_fn=start)
        return epochs, visits, TABLE.tolist(), Counted.cache, offset, torch.is_grad_enabled()

    assert_same(program)


def test_shards_of_one_shuffle_cover_each_item_once():
    def program(torch):
        class Sharded(torch.utils.data.IterableDataset):
            def __init__(self):
                self.rng, self.order = np.random.default_rng(0), np.arange(WIDE * 3)

            def __iter__(self):
                info = torch.utils.data.get_worker_info()
                assert info.dataset is self
                yield -1
                self.rng.shuffle(self.order[:9])
                yield from self.order[info.id : 9 : info.num_workers].tolist()

        return two_epochs(torch, Sharded(), batch_size=None)

    assert_same(program)


@pytest.mark.parametrize("width", [1, WIDE])
def test_editing_a_batch_leaves_the_dataset_alone(width):
    rows = ours.ones(4, width)
    dataset = ours.utils.data.TensorDataset(rows)
    for options in ({"batch_size": None}, {"collate_fn": lambda samples: samples[0]}):
        for (row,) in ours.utils.data.DataLoader(dataset, num_workers=1, **options):
            assert row.mul_(2)[0] == 2
    assert rows.max() == 1


def test_an_edit_on_the_gpu_stays_in_its_worker_or_raises():
    small, large = (Samples(halve_a_row, values=ours.ones(4, n).cuda()) for n in (1, WIDE))
    assert two_epochs(ours, small)[1][0].tolist() == [0.5, 0.5]
    with pytest.raises(RuntimeError, match="changed a GPU tensor in place"):
        two_epochs(ours, large)


def test_shared_memory_is_seen_by_both_sides():
    def program(torch):
        seen = torch.zeros(4).share_memory_()
        two_epochs(torch, Samples(lambda own, i: own.seen[i].add_(1).item(), seen=seen))
        return seen, seen.is_shared(), torch.zeros(1).is_shared()

    assert_same(program)


def test_a_large_array_that_is_only_read_is_not_copied():
    def read(own, index):
        own.order[index] += 1
        return own.array[index, 0], own.tensor[index, 0], ours.from_numpy(own.array[index])[0]

    large = np.ones((4, 2_000_000))
    dataset = Samples(read, array=large, tensor=ours.from_numpy(large), order=np.zeros(200_000))
    tracemalloc.start()
    try:
        two_epochs(ours, dataset)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < large.nbytes / 4


def test_a_long_chain_of_objects_is_copied():
    head = None
    for _ in range(5000):
        head = Samples(None, next=head)
    assert two_epochs(ours, Samples(lambda own, i: i, head=head))[1][1].tolist() == [2, 3]


def test_seeding_a_worker_leaves_the_gpus_numbers_alone():
    loader = ours.utils.data.DataLoader([1], num_workers=1, worker_init_fn=ours.manual_seed)
    ours.manual_seed(5)
    expected = [ours.rand(1, device="cuda").item() for _ in range(3)]
    ours.manual_seed(5)
    assert [ours.rand(1, device="cuda").item() for _ in range(3) for _ in loader] == expected


def test_a_write_is_noticed_where_the_dataset_catches_errors(kernel):
    assert kernel.value("""
        import numpy as np, torch
        pixels = np.ones((4, 100_000))
        class Skipping(torch.utils.data.Dataset):
            def __len__(self):
                return 4
            def __getitem__(self, index):
                try:
                    pixels[index] /= 2
                    return pixels[index, 0]
                except:
                    return -1.0
        loader = torch.utils.data.DataLoader(Skipping(), 2, num_workers=2)
        [batch.tolist() for _ in range(2) for batch in loader], float(pixels.min())
    """) == ([[0.5, 0.5]] * 4, 1.0)


def test_a_workers_module_sees_the_buffer_that_it_replaces():
    def count(own, index):
        own.counter.total = own.counter.total + 1
        return own.counter.total

    def program(torch):
        counter = torch.nn.Module()
        counter.register_buffer("total", torch.zeros(()))
        return counter.total, two_epochs(torch, Samples(count, counter=counter), num_workers=1)

    assert_same(program)
