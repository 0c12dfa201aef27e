"""Deep recursion raises RecursionError, long chains are freed, and the kernel lives on."""

import json
import os
import shutil
from pathlib import Path

import pytest

from support.command_line import tablab

pytestmark = pytest.mark.browser


@pytest.mark.parametrize("browser", ["default", "firefox"])
def test_every_kind_of_recursion_goes_far_and_then_raises(tmp_path, browser):
    chosen = {}
    if browser == "firefox":
        firefox = shutil.which("firefox-esr") or shutil.which("firefox")
        if not firefox and not os.environ.get("CI"):
            pytest.skip("Firefox is not installed")
        chosen["TABLAB_BROWSER"] = firefox or "firefox"
    script = shutil.copy(Path(__file__).with_name("deep_programs.py"), tmp_path)
    done = tablab("run", script, "--device", "cpu", **chosen)
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout)
    assert found["plain"] == 50_000 and found["whole"]
    assert found["depths"]["memoised"] > 3000 and min(found["depths"].values()) > 400
    assert found["fibonacci"] == 1


def test_a_module_that_calls_itself_is_an_error_in_its_cell(page_kernel):
    code = """
        import torch
        class Typo(torch.nn.Module):
            def forward(self, x):
                return self(x)
        Typo()(1)
    """
    assert page_kernel.outputs(code)[0]["ename"] == "RecursionError"
    assert page_kernel.value("1 + 1") == 2


def test_a_new_limit_holds_in_later_cells_and_in_threads_old_and_new(page_kernel):
    page_kernel.run("""
        import sys, threading
        from concurrent.futures import ThreadPoolExecutor
        def room(levels=0):
            try:
                return room(levels + 1)
            except RecursionError:
                return levels
        usual, old = sys.getrecursionlimit(), ThreadPoolExecutor(1)
        old.submit(int).result()
    """)
    for limit in (20_000, page_kernel.value("usual")):
        page_kernel.run(f"sys.setrecursionlimit({limit}); threading.stack_size(1 << 26)")
        with_new = "(old, ThreadPoolExecutor(1))"
        rooms = page_kernel.value(f"room(), *(pool.submit(room).result() for pool in {with_new})")
        assert all(limit - 60 < room < limit for room in rooms)


def test_each_link_of_a_long_chain_is_freed_at_once(page_kernel):
    code = """
        class Link:
            freed = 0
            def __init__(self, rest):
                self.rest = rest
            def __del__(self):
                Link.freed += 1
        chain = None
        for _ in range(50_000):
            chain = Link([chain])
        del chain
        Link.freed
    """
    assert page_kernel.value(code) == 50_000


def test_a_deep_autograd_graph_is_freed(page_kernel):
    code = """
        import torch, weakref
        y = torch.ones(1, requires_grad=True) * 1
        first = weakref.ref(y.grad_fn)
        for _ in range(20_000):
            y = (y * y)[:]
        del y
        first() is None
    """
    assert page_kernel.value(code)


def test_the_low_bits_of_hashes_are_well_spread(page_kernel):
    code = """
        import collections, pickle
        keys = [pickle.dumps(n) for n in range(4000)], [f"row {n:08}" for n in range(4000)]
        [sorted(collections.Counter(hash(key) % 4 for key in kind).values()) for kind in keys]
    """
    for counts in page_kernel.value(code):
        assert len(counts) == 4 and counts[0] > 850
