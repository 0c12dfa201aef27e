"""A DataLoader worker's variables and generators, while other threads take turns."""


def test_a_worker_that_waits_keeps_its_state_to_itself_and_its_own_threads(kernel):
    batches, seen, label, is_stream_intact = kernel.value("""
        import threading, torch
        from concurrent.futures import ThreadPoolExecutor
        from torch.utils.data import DataLoader, get_worker_info
        label, seen = "main", set()
        def look():
            return label, get_worker_info() is None
        class Samples:
            def __len__(self):
                return 2
            def __getitem__(self, index):
                global label
                label = "worker"
                threading.Event().wait(0.02)
                with ThreadPoolExecutor(1) as own:
                    return str(own.submit(look).result())
        def load(_):
            return list(DataLoader(Samples(), None, num_workers=2, generator=torch.Generator()))
        state = torch.get_rng_state()
        with ThreadPoolExecutor(2) as pool:
            loads = [pool.submit(load, n) for n in range(2)]
            while not all(each.done() for each in loads):
                seen.add(look())
                threading.Event().wait(0.002)
        [each.result() for each in loads], seen, label, torch.equal(state, torch.get_rng_state())
    """)
    assert batches == [["('worker', False)"] * 2] * 2
    assert (seen, label, is_stream_intact) == ({("main", True)}, "main", True)
