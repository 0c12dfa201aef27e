"""Stop, wherever a cell may be, and floods of output."""

import pytest

from support.kernel import contents, text_of, traceback_of
from tablab._kernel import outputs

ENDLESS = {
    "busy loop": "while True: pass",
    "loop that catches Exception": "while True:\n    try: sum(range(99))\n    except Exception: 0",
    "sleep": "time.sleep(600)",
    "await": "await asyncio.sleep(600)",
    "await loop": "while True: await asyncio.sleep(0)",
    "busy task": "async def spin():\n    while True: pass\nawait asyncio.create_task(spin())",
    "asyncio.run": "asyncio.run(asyncio.sleep(600))",
    "input": "input()",
    "readback": "x = torch.ones(256, 256, device='cuda')\nwhile True: (x @ x).sum().item()",
    "print flood": "while True: print(1)",
    "clear_output flood": "while True: clear_output(); display(1)",
    "timeit": "%timeit -n 1000000000 sum(range(99))",
}


def stop_after_marker(kernel, code, marker="started"):
    messages = []

    def listen(message):
        messages.append(message)
        if marker in message["content"].get("text", ""):
            kernel.interrupt()

    return kernel.request("execute", {"code": code}, listen, 60), messages


@pytest.mark.parametrize("place", ENDLESS)
def test_stop_ends_the_cell_and_keeps_variables(page_kernel, place):
    # That the marker arrives at all shows that a print needs no help from the busy kernel.
    page_kernel.run("import asyncio, time, torch; from IPython.display import clear_output")
    code = f"kept = {place!r}; print('started')\n{ENDLESS[place]}"
    reply, messages = stop_after_marker(page_kernel, code)
    assert reply["ename"] == "KeyboardInterrupt"
    assert "KeyboardInterrupt" in traceback_of(messages)
    assert page_kernel.value("kept") == place


def test_an_error_inside_asyncio_run_reaches_the_cell(page_kernel):
    code = "import asyncio\nasync def fail(): 1 / 0\nasyncio.run(fail())"
    reply, messages = page_kernel.outputs(code)
    assert (reply["ename"], text_of(messages)) == ("ZeroDivisionError", "")


def test_stop_in_a_gpu_wait_leaves_the_result_right(page_kernel):
    page_kernel.run("import torch\nx = torch.eye(512, device='cuda'); (x @ x).sum().item()")
    code = "y = x\nfor _ in range(12): y = y @ x\nprint('started')\nwhile True: y.sum().item()"
    assert stop_after_marker(page_kernel, code)[0]["ename"] == "KeyboardInterrupt"
    assert page_kernel.value("y.sum().item()") == 512


@pytest.mark.parametrize(
    ("device", "optimizer"),
    [("cpu", "torch.optim.SGD"), ("cuda", "torch.optim.SGD"), ("cuda", "Reading")],
)
def test_stop_waits_for_the_end_of_an_optimizer_step(page_kernel, device, optimizer):
    code = f"""import torch
class Reading(torch.optim.Optimizer):
    def __init__(self, groups, lr):
        super().__init__(groups, {{}})
    def step(self):
        for weight in weights:
            weight.data -= weight.grad.item()
weights = [torch.zeros(1, device={device!r}, requires_grad=True) for _ in range(60)]
for weight in weights:
    weight.grad = torch.ones_like(weight)
optimizer = {optimizer}([{{"params": [weight]}} for weight in weights], 1.0)
optimizer.step()
print("started")
while True:
    optimizer.step()"""
    assert stop_after_marker(page_kernel, code)[0]["ename"] == "KeyboardInterrupt"
    assert page_kernel.value("len({weight.item() for weight in weights})") == 1


def test_stop_in_a_line_search_takes_the_trial_step_back(page_kernel):
    code = """import torch
weight, calls = torch.ones(1, requires_grad=True), []
def closure():
    if calls:
        print("started")
        while True: pass
    calls.append(None)
    (loss := weight.square().sum()).backward()
    return loss
torch.optim.LBFGS([weight], line_search_fn="strong_wolfe").step(closure)"""
    assert stop_after_marker(page_kernel, code)[0]["ename"] == "KeyboardInterrupt"
    assert page_kernel.value("weight.item()") == 1


def test_a_cell_can_catch_stop_and_go_on(page_kernel):
    code = """try:
    print('started')
    while True: pass
except KeyboardInterrupt:
    import time; time.sleep(0.3); print('saved')"""
    reply, messages = stop_after_marker(page_kernel, code)
    assert (reply["status"], text_of(messages)) == ("ok", "started\nsaved\n")


def test_a_signal_handler_lasts_only_for_its_cell(page_kernel):
    page_kernel.run("import signal; signal.signal(signal.SIGINT, lambda *_: None)")
    reply, _ = stop_after_marker(page_kernel, "print('started')\nwhile True: pass")
    assert reply["ename"] == "KeyboardInterrupt"


def test_stop_with_nothing_running_does_not_hit_the_next_cell(page_kernel):
    page_kernel.interrupt()
    assert page_kernel.value("import time; time.sleep(0.05); 7") == 7


def test_long_output_is_batched_and_capped_and_keeps_its_end(page_kernel):
    messages = page_kernel.run("for i in range(60_000): print(f'{i:>49}')")
    head, notice, tail = text_of(messages).replace("]", "[").split("[")
    everything = "".join(f"{i:>49}\n" for i in range(60_000))
    assert head == everything[: outputs.MAX_TEXT_CHARACTERS] + "\n"
    assert "cut off" in notice
    assert len(tail) > 10_000 and everything.endswith(tail[1:])
    assert len(messages) < 2_000
    assert page_kernel.printed("print('again')") == "again\n"


def test_one_huge_print_is_capped_too(page_kernel):
    text = page_kernel.printed("print('x' * 30_000_000 + 'end')")
    assert len(text) < outputs.MAX_TEXT_CHARACTERS + 30_000
    assert text.endswith("xend\n")


@pytest.mark.parametrize(
    "code",
    [
        "huge",
        "display(huge)",
        "raise ValueError(huge)",
        "display({'text/markdown': huge}, raw=True)",
    ],
)
def test_a_huge_result_or_error_is_capped_too(page_kernel, code):
    reply, messages = page_kernel.outputs(f"huge = 'x' * 5_000_000\n{code}")
    page_kernel.run("del huge")
    assert len(str([reply, messages])) < outputs.MAX_TEXT_CHARACTERS + 100_000
    assert "cut off" in str(messages)


def test_a_progress_bar_and_cleared_output_use_up_no_room(page_kernel):
    text = page_kernel.printed("""
        from IPython.display import clear_output
        for i in range(30): print("\\r" + "#" * 100_000, end="")
        for i in range(30): clear_output(); print("#" * 100_000)
    """)
    assert text.count("#") == 6_000_000


def test_displays_are_capped_but_the_error_still_shows(page_kernel):
    _, messages = page_kernel.outputs(
        "for i in range(2100): display({'text/plain': ''}, raw=True)\n1/0"
    )
    assert len(contents(messages, "display_data")) == outputs.MAX_DISPLAYS
    assert "Only the first 2,000 displays" in text_of(messages)
    assert "ZeroDivisionError" in traceback_of(messages)


def test_tablab_run_keeps_all_output(kernel):
    assert len(kernel.printed("print('x' * 3_000_000)")) == 3_000_001


def test_figures_are_reported_while_a_cell_runs(page_kernel):
    page_kernel.run("import torch")
    before, code = (
        page_kernel.figures["gpu_bytes"],
        "import time\nwhile True: time.sleep(0.1); print()",
    )

    def stop_once_reported(message):
        if page_kernel.figures["gpu_bytes"] >= before + 4_000_000:
            page_kernel.interrupt()

    cell = {"code": f"held = torch.ones(1_000_000).cuda(); held.sum().item()\n{code}"}
    assert (
        page_kernel.request("execute", cell, stop_once_reported, 60)["ename"] == "KeyboardInterrupt"
    )
