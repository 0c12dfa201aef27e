"""What both executors must do with the command stream."""

import gc

import numpy as np

import tablab.torch as torch
from checks import raises
from tablab import _gpu, gpu
from tablab._gpu import Shader

ADD = """
struct Parameters { amount: u32 }
@group(0) @binding(0) var<uniform> p: Parameters;
@group(0) @binding(1) var<storage, read> source: array<u32>;
@group(0) @binding(2) var<storage, read_write> result: array<u32>;
@compute @workgroup_size(4)
fn main(@builtin(global_invocation_id) id: vec3<u32>) { result[id.x] = source[id.x] + p.amount; }
"""


def adder(variant=""):
    return Shader("adder", f"{ADD}// {variant}", "rw")


def upload(*words):
    return _gpu.get_device().upload(np.array(words, np.uint32).view(np.uint8).data)


def read(buffer):
    words = np.zeros(4, np.uint32)
    _gpu.get_device().read(buffer, words.view(np.uint8).data)
    return words.tolist()


def add(source, amount, shader=None, grid=(1,)):
    device = _gpu.get_device()
    result = device.allocate(16)
    device.dispatch(shader or adder(), grid, [source, result], [amount])
    return result


def check_a_batch_runs_in_order_with_one_submit():
    value = upload(1, 2, 3, 4)
    before = gpu.stats()
    for amount in range(100):
        value = add(value, amount)
    assert read(value) == [4951, 4952, 4953, 4954]
    after = gpu.stats()
    assert after.dispatches - before.dispatches == 100
    assert (after.submits - before.submits, after.readbacks - before.readbacks) == (1, 1)


def check_an_upload_copies_at_the_call():
    values = np.arange(5, dtype=np.float32)
    tensor = torch.from_numpy(values).cuda()
    values[:] = -1
    assert tensor.tolist() == [0, 1, 2, 3, 4]


def check_short_and_long_uploads_keep_their_order():
    lengths = 1, 3, 4, (16 << 10) - 1, 16 << 10, (16 << 10) + 1, (2 << 20) + 5, 2
    values = [(np.arange(length) * 7 + length).astype(np.uint8) for length in lengths]
    # Each upload is dropped at once, so later ones write to buffers that queued work still reads.
    sums = []
    for each in values * 2:
        sums.append(torch.from_numpy(each).cuda() + len(sums))
        _gpu.get_device().flush_deferred()
    for number, (result, each) in enumerate(zip(sums, values * 2, strict=True)):
        assert (result.cpu().numpy() == each + np.uint8(number)).all()


def check_a_rejected_dispatch_raises_and_poisons_what_depends_on_it():
    source = upload(1, 2, 3, 4)
    assert read(source) == [1, 2, 3, 4]
    rejected = add(source, 1, grid=(2**31,))
    with raises(gpu.GPUError, "adder"):
        read(rejected)
    with raises(gpu.GPUError, "adder"):
        read(add(rejected, 1))
    assert read(add(source, 1)) == [2, 3, 4, 5]


def check_a_shader_that_does_not_compile_raises():
    broken = Shader("broken", ADD.replace("p.amount", "nothing"), "rw")
    with raises(gpu.ShaderError, "(?s)broken.*nothing"):
        read(add(upload(1, 2, 3, 4), 1, broken))
    assert read(add(upload(1, 2, 3, 4), 1)) == [2, 3, 4, 5]


def check_a_lost_device_raises_and_is_rebuilt():
    old = torch.ones(8, device="cuda") * 2
    assert old.sum().item() == 16
    _gpu.get_device().destroy()
    with raises(gpu.DeviceLostError):
        (old + 1).tolist()
    assert (torch.ones(8, device="cuda") * 2).sum().item() == 16
    with raises(gpu.DeviceLostError):
        (old + 1).tolist()


def check_an_oversized_allocation_names_both_sizes_and_harms_nothing():
    kept = torch.arange(4, device="cuda") + 1
    limit = _gpu.get_device().max_buffer_bytes
    with raises(torch.OutOfMemoryError, f"{limit + 4} bytes.*{limit} bytes"):
        torch.empty(limit // 4 + 1, device="cuda")
    assert kept.tolist() == [1, 2, 3, 4]


def check_running_out_of_memory_in_a_flush_poisons_its_results():
    device = _gpu.get_device()
    kept, changed = torch.ones(3, device="cuda"), torch.ones(3, device="cuda")
    gpu.synchronize()
    torch.cuda.empty_cache()

    def refuse(*request):
        raise gpu.OutOfMemoryError("no room")

    changed.add_(1)
    doubled = kept.expand(1000, 3) * 2
    device.take_buffer = refuse
    try:
        with raises(gpu.OutOfMemoryError):
            gpu.synchronize()
    finally:
        del device.take_buffer
    for lost in (doubled, doubled + 1, changed):
        with raises(gpu.OutOfMemoryError, "no room"):
            lost.tolist()
    assert changed.copy_(kept * 5).tolist() == [5, 5, 5]


def check_poison_does_not_stay_in_a_temporary_buffer():
    x = torch.ones(64, 64, device="cuda")

    def work(source):
        return (source @ x).sum().item()

    work(x)
    bad = x[torch.full((64,), 99, device="cuda")]
    for _ in range(2):
        with raises(IndexError):
            work(bad)
    del bad
    gc.collect()
    for part in [torch.empty(64, 64, device="cuda") for _ in range(4)]:
        part[0] = 1
        assert part[0].sum().item() == 64


def check_buffers_return_to_the_pool_with_their_last_reference():
    start = gpu.stats().bytes_in_use
    tensor = torch.ones(1 << 18, device="cuda")
    view = tensor[5:]
    del tensor
    assert gpu.stats().bytes_in_use == start + (1 << 20)
    del view
    assert gpu.stats().bytes_in_use == start


def check_the_pool_stays_capped_over_changing_shapes():
    torch.cuda.empty_cache()
    device = _gpu.get_device()
    for kibibytes in range(4096, 12288, 32):
        device.allocate(kibibytes << 10)
    assert torch.cuda.memory_reserved() <= torch.cuda.max_memory_allocated() * 5 // 4 + (64 << 20)


def check_the_pipeline_cache_counts_and_reports():
    events = []
    stop = gpu.pipelines.subscribe(lambda event: events.append((event.kind, event.source[-5:])))
    before, source = gpu.pipelines.stats(), upload(0, 0, 0, 0)
    results = [add(source, 1, adder(variant)) for variant in ("aa", "aa", "ab")]
    assert [read(result) for result in results] == [[1] * 4] * 3
    stop()
    after = gpu.pipelines.stats()
    assert events[:3] == [("miss", "// aa"), ("hit", "// aa"), ("miss", "// ab")]
    assert sorted(events[3:]) == [("compiled", "// aa"), ("compiled", "// ab")]
    assert (after.hits - before.hits, after.compilations - before.compilations) == (1, 2)
    assert after.compile_seconds > before.compile_seconds and 0 < after.hit_rate < 1


def check_the_pipeline_cache_evicts_the_least_recently_used():
    cache, evicted = _gpu.get_device().pipelines, []
    gpu.pipelines.clear()
    assert gpu.pipelines.stats().size == 0
    capacity, cache.capacity = cache.capacity, 2
    stop = cache.subscribe(lambda e: e.kind == "evicted" and evicted.append(e.source[-1]))
    try:
        value = upload(0, 0, 0, 0)
        for variant in "xyxzy":
            value = add(value, 1, adder(variant))
        assert read(value) == [5] * 4
    finally:
        cache.capacity = capacity
        stop()
    assert evicted == ["y", "x"]


def check_warm_up_compiles_what_first_ops_need():
    gpu.pipelines.clear()
    before = gpu.stats().dispatches
    assert gpu.pipelines.warmup() == gpu.pipelines.stats().size > 0
    assert gpu.stats().dispatches == before
    compilations = gpu.pipelines.stats().compilations
    x, y = (torch.tensor(np.full((256, 256), n, np.float32), device="cuda") for n in (1, 2))
    assert (x + y).cpu()[3, 4] == 3 and (x @ y).cpu()[3, 4] == 512
    assert gpu.pipelines.stats().compilations == compilations


def check_a_loss_fetched_early_is_right_and_hides_no_error():
    weight = torch.ones(4, device="cuda", requires_grad=True)
    good, bad = (torch.tensor([place], device="cuda") for place in (1, 4))

    def step(index, after=lambda loss: None):
        weight.grad = None
        loss = weight.sum() + weight.detach()[index].sum()
        loss.backward()
        weight.data.add_(weight.grad)
        after(loss)
        return loss.item()

    assert [step(good) for _ in range(6)] == [5, 10, 15, 20, 25, 30]
    assert [step(good, lambda loss: loss.data.neg_()) for _ in range(4)] == [-35, -40, -45, -50]
    for spoil in (lambda: step(bad), lambda: step(good, lambda _: weight.detach()[bad])):
        weight.data.fill_(1)
        assert [step(good) for _ in range(5)] == [5, 10, 15, 20, 25]
        with raises(IndexError):
            spoil()
