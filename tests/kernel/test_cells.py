"""Running cells: results, errors, input, help and variables."""

import base64
import time

import pytest

from support.kernel import contents, text_of, traceback_of


def test_outputs_arrive_in_the_order_made(page_kernel):
    messages = page_kernel.run("""
        import os, sys
        print("a"); print("b", file=sys.stderr); display("c"); os.write(1, "é".encode())
        sys.stdout.buffer.write(b"e")
        "f"
    """)
    kinds = [m["content"].get("name", m["msg_type"]) for m in messages]
    texts = [m["content"].get("text") or m["content"]["data"]["text/plain"] for m in messages]
    assert "".join(texts) == "a\nb\n'c'ée'f'"
    assert list(dict.fromkeys(kinds)) == ["stdout", "stderr", "display_data", "execute_result"]


def test_rich_displays_and_their_updates(page_kernel):
    messages = page_kernel.run("""
        import numpy as np
        from IPython.display import HTML, JSON, Audio, Math, clear_output
        handle = display(HTML("<b>1</b>"), display_id="box")
        handle.update(Math("x^2"))
        display({"image/png": b"bytes"}, raw=True)
        display(JSON({"loss": float("nan"), "n": np.int32(3)}))
        display(Audio(np.sin(np.arange(99)), rate=8000))
        clear_output(wait=True)
    """)
    html, image, data, audio = contents(messages, "display_data")
    (update,) = contents(messages, "update_display_data")
    assert html["transient"] == update["transient"] == {"display_id": "box"}
    assert "x^2" in update["data"]["text/latex"]
    assert base64.b64decode(image["data"]["image/png"]) == b"bytes"
    assert data["data"]["application/json"] == {"loss": "NaN", "n": 3}
    assert "data:audio/wav;base64" in audio["data"]["text/html"]
    assert contents(messages, "clear_output") == [{"wait": True}]


def test_a_traceback_points_at_the_users_line_and_variables_survive(page_kernel):
    reply, messages = page_kernel.outputs("kept = 5\ndef f():\n    return 1 / 0\nf()")
    assert (reply["status"], reply["ename"]) == ("error", "ZeroDivisionError")
    assert f"Cell In[{reply['execution_count']}], line 3" in traceback_of(messages)
    assert "tablab" not in traceback_of(messages)
    assert page_kernel.value("kept") == 5


@pytest.mark.parametrize(
    ("code", "name"),
    [
        ("def f(:", "SyntaxError"),
        ("raise ExceptionGroup('both', [ValueError(1), KeyError(2)])", "ExceptionGroup"),
        ("%no_such_magic", "UsageError"),
        ("raise SystemExit(3)", "SystemExit"),
        ("def f(): f()\nf()", "RecursionError"),
        ("class Mute(Exception):\n    def __str__(self): 1 / 0\nraise Mute", "Mute"),
    ],
)
def test_every_failure_is_one_error_output(page_kernel, code, name):
    reply, messages = page_kernel.outputs(code)
    assert reply["ename"] == name
    assert [error["ename"] for error in contents(messages, "error")] == [name]


def test_top_level_await_and_asyncio_run(page_kernel):
    code = """
        import asyncio
        async def later(value):
            await asyncio.sleep(0.01)
            return value
        await later(1), asyncio.run(later(2))
    """
    assert page_kernel.value(code) == (1, 2)


def test_two_inputs_in_a_function_and_a_password_that_is_not_saved(page_kernel):
    answers, messages = iter(["Ada", "ünï 😀", "hunter2"]), []

    def listen(message):
        messages.append(message)
        if message["msg_type"] == "input_request":
            page_kernel.answer(next(answers))

    code = "def ask(): return input('1? '), input('2? '), getpass()\ngot = ask()"
    page_kernel.run("from getpass import getpass")
    assert page_kernel.request("execute", {"code": code}, listen, 60)["status"] == "ok"
    asked = [(call["prompt"], call["password"]) for call in contents(messages, "input_request")]
    assert asked == [("1? ", False), ("2? ", False), ("Password: ", True)]
    assert text_of(messages) == "1? Ada\n2? ünï 😀\nPassword: ········\n"
    assert page_kernel.value("got") == ("Ada", "ünï 😀", "hunter2")


def test_the_snapshot_leaves_no_trace_of_the_machine_that_built_it(page_kernel):
    zone, offset, now, trampolined = page_kernel.value("""
        import datetime, js, time
        local = datetime.datetime.now().astimezone()
        frames = []
        js.eval("Error.stackTraceLimit = 99")
        getattr(sorted, "__call__")([1], key=lambda _: frames.append(js.eval("Error().stack")))
        time.timezone, local.utcoffset().seconds, time.time(), "TrampolineCall_JS" not in frames[0]
    """)
    assert (zone, offset) == (-9 * 3600, 9 * 3600)
    assert now == pytest.approx(time.time(), abs=60)
    assert trampolined


def test_each_kernel_has_its_own_random_numbers(page_kernel, kernel):
    draw = "import importlib, random\nrandom._inst.getstate()[1][1:9]"
    assert page_kernel.value(draw) != kernel.value(draw)


def test_completion_counts_positions_as_javascript_does(page_kernel):
    page_kernel.run("import numpy as np")
    code = "'😀'; np.linsp"
    reply = page_kernel.request("complete", {"code": code, "cursor_pos": len(code) + 1})
    (match,) = reply["matches"]
    assert reply["cursor_end"] == len(code) + 1
    assert code[: reply["cursor_start"] - 1] + match["text"] == "'😀'; np.linspace"


def test_help_for_the_call_around_the_cursor_and_for_a_question_mark(page_kernel):
    page_kernel.run("def scale(x, by=2):\n    'Makes it larger.'")
    reply = page_kernel.request("inspect", {"code": "scale(1, ", "cursor_pos": 9})
    assert (reply["signature"], reply["docstring"]) == ("scale(x, by=2)", "Makes it larger.")
    assert not page_kernel.request("inspect", {"code": "nothing(", "cursor_pos": 8})["found"]
    (payload,) = page_kernel.outputs("scale?")[0]["payload"]
    assert "Makes it larger." in payload["data"]["text/plain"]


def test_variables_are_described_without_a_readback(page_kernel):
    count = "__import__('tablab.gpu').gpu.stats().readbacks"
    before = page_kernel.value(f"""
        import numpy as np, torch
        weights = torch.ones(2, 3, device="cuda") * 2
        table, pair, layer = np.zeros(4), [weights, 1], torch.nn.Linear(2, 3)
        {count}
    """)
    rows = {row["name"]: row for row in page_kernel.request("variables", {})["variables"]}
    facts = [rows["weights"][field] for field in ("type", "shape", "dtype", "device", "bytes")]
    assert facts == ["Tensor", "(2, 3)", "torch.float32", "cuda:0", 24]
    assert (rows["table"]["dtype"], rows["table"]["bytes"]) == ("float64", 32)
    assert (rows["pair"]["preview"], rows["layer"]["preview"]) == ("[<Tensor>, 1]", "9 parameters")
    assert rows.keys().isdisjoint({"np", "In", "Out", "exit"})
    assert page_kernel.value(count) == before


def test_a_repr_can_read_from_the_gpu(page_kernel):
    code = """
        import torch
        class Loss:
            def __repr__(self): return str(torch.ones(3, device="cuda").sum().item())
        Loss()
    """
    assert contents(page_kernel.run(code), "execute_result")[0]["data"]["text/plain"] == "3.0"


def test_uploads_are_right_after_the_heap_has_grown(page_kernel):
    code = """
        import numpy as np, torch
        source = torch.from_numpy(np.arange(1000, dtype=np.float32))
        early = source.cuda()
        ballast = bytearray(300_000_000)
        totals = early.sum().item(), source.cuda().sum().item()
        del ballast
        totals
    """
    assert page_kernel.value(code) == (499_500, 499_500)
    assert page_kernel.figures["python_bytes"] > 300_000_000


def test_the_worker_is_isolated_and_has_no_processes(page_kernel):
    assert page_kernel.value("import js; js.crossOriginIsolated") is True
    _, messages = page_kernel.outputs("import multiprocessing; multiprocessing.Process().start()")
    assert "has no processes" in traceback_of(messages)
    code = "import torch\n[x.item() for x in torch.utils.data.DataLoader([1, 2], num_workers=2)]"
    assert page_kernel.value(code) == [1, 2]
