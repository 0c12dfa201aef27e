"""Where Python in a browser differs: memory, isolation, and no processes."""

import re

from playwright.sync_api import expect

from support.page import code


def shown_mebibytes(tab, figure):
    number, unit = re.search(
        rf"{figure} ([\d.]+) (\w+)", tab.page.locator(".figures").inner_text()
    ).groups()
    return float(number) * 1024 ** (["B", "KiB", "MiB", "GiB"].index(unit) - 2)


def test_a_repr_reads_from_the_gpu(tab):
    outputs = tab.run("""
        import torch
        class Loss:
            def __repr__(self): return str(torch.ones(3, device="cuda").sum().item())
        Loss()
    """)
    expect(outputs).to_have_text("3.0")


def test_an_upload_is_right_after_the_heap_has_grown_and_the_growth_is_shown(tab):
    outputs = tab.run("""
        import numpy as np, torch
        source = torch.from_numpy(np.arange(1000, dtype=np.float32))
        early = source.cuda()
        len(bytearray(300 << 20)) and (early.sum().item(), source.cuda().sum().item())
    """)
    expect(outputs).to_have_text("(499500.0, 499500.0)")
    assert shown_mebibytes(tab, "Python") > 300


def test_a_cell_that_ends_in_a_large_tensor_can_be_run_again_and_again(tab):
    tab.run("import torch; runs = 0")
    before = shown_mebibytes(tab, "GPU")
    tab.page.keyboard.insert_text("print(runs := runs + 1); torch.ones(4 << 20, device='cuda')")
    for run in range(1, 13):
        tab.press("Control+Enter")
        expect(tab.cells.last.locator(".outputs")).to_contain_text(re.compile(rf"^{run}\s+tensor"))
    expect(tab.kernel_state).to_have_text("Ready")
    assert 16 <= shown_mebibytes(tab, "GPU") <= before + 64 + 1


def test_the_page_and_the_kernel_are_isolated(tab):
    assert tab.page.evaluate("crossOriginIsolated") is True
    expect(tab.run("import js; js.crossOriginIsolated")).to_have_text("True")


def test_loader_workers_fall_back(tab):
    loader = "import torch\n[x.item() for x in torch.utils.data.DataLoader([1, 2], num_workers=2)]"
    expect(tab.run(loader)).to_contain_text("[1, 2]")


def test_a_thread_prints_after_its_cell_and_is_counted_until_stop(tab):
    source = (
        "import threading, time\ndef tick():\n    while not time.sleep(0.1): print('.', end='')"
    )
    cell = tab.run(f"{source}\nthreading.Thread(target=tick, name='Ticker').start()")
    status = tab.page.locator(".status-bar")
    expect(cell).to_contain_text(".....")
    expect(status).to_contain_text("1 thread")
    tab.button("Stop").click()
    expect(cell).to_contain_text("Ticker was stopped.")
    expect(status).not_to_contain_text("thread")


def test_without_stack_switching_pools_work_and_a_thread_is_explained(open_tab):
    def without_switching(route):
        response = route.fetch()
        start = "delete WebAssembly.Suspending; delete WebAssembly.promising;"
        route.fulfill(response=response, body=start + response.text())

    tab = open_tab([code("")])
    tab.page.context.route("**/kernel-worker.js", without_switching)
    tab = open_tab(path=tab.path, kernel=True)
    pool = """
        import concurrent.futures, threading
        with concurrent.futures.ThreadPoolExecutor() as pool:
            print(*pool.map(abs, [-1, -2]), threading.Event().wait(0.01))
    """
    expect(tab.run(pool)).to_have_text("1 2 False")
    expect(tab.run("threading.Thread().start()", state="failed")).to_contain_text("switch stacks")
