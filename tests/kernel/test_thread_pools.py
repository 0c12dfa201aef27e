"""ThreadPoolExecutor in a kernel with no threads, against the real one where they must agree."""

import textwrap

import pytest

PRELUDE = """
import contextvars, logging, threading
from concurrent.futures import *
def outcome(action):
    try:
        return action()
    except BaseException as error:
        return type(error).__name__
"""
PROGRAMS = {
    "results and errors": """
        def leave():
            raise SystemExit
        with ThreadPoolExecutor(2) as pool:
            futures = [pool.submit(dict, task=1, pool=2), pool.submit(int, "x"), pool.submit(leave)]
        result = [outcome(future.result) for future in futures], futures[0].cancel()
    """,
    "map": """
        with ThreadPoolExecutor() as pool:
            parts = pool.map(divmod, [7, 8, 9], [2, 0, 3])
            result = [outcome(lambda: next(parts)) for _ in range(3)]
    """,
    "waiting and callbacks": """
        called = []
        with ThreadPoolExecutor(3) as pool:
            futures = [pool.submit(pow, n, 2) for n in range(5)]
            for future in futures:
                future.add_done_callback(lambda done: called.append(done.result()))
            squares = sorted(future.result() for future in as_completed(futures))
        result = squares, sorted(called), [len(part) for part in wait(futures)]
    """,
    "shutdown": """
        pool, ran = ThreadPoolExecutor(1), []
        pool.submit(ran.append, 1)
        pool.shutdown()
        result = ran, outcome(lambda: pool.submit(print)), outcome(lambda: ThreadPoolExecutor(0))
    """,
    "an initializer runs once": """
        ran = []
        with ThreadPoolExecutor(1, initializer=ran.append, initargs=("first",)) as pool:
            list(pool.map(ran.append, "ab"))
        result = ran
    """,
    "each pool has its own initializer": """
        def named(name, local=threading.local()):
            pool = ThreadPoolExecutor(1, initializer=setattr, initargs=(local, "name", name))
            return lambda: pool.submit(lambda: local.name).result()
        first, second = named("first"), named("second")
        result = first(), second(), first()
    """,
    "thread-local values": """
        local = threading.local()
        local.name = "caller's"
        with ThreadPoolExecutor(1) as pool:
            seen = pool.submit(hasattr, local, "name").result()
            pool.submit(setattr, local, "name", "task's")
            result = seen, pool.submit(getattr, local, "name").result(), local.name
    """,
    "an initializer fails": """
        pool = ThreadPoolExecutor(1, initializer=int, initargs=("x",))
        result = outcome(pool.submit(print).result), outcome(lambda: pool.submit(print))
    """,
    "context variables": """
        variable = contextvars.ContextVar("variable", default="unset")
        variable.set("caller's")
        with ThreadPoolExecutor(1) as pool:
            seen = pool.submit(variable.get).result()
            pool.submit(variable.set, "task's")
        with ThreadPoolExecutor(1, initializer=variable.set, initargs=("pool's",)) as pool:
            result = seen, pool.submit(variable.get).result(), variable.get()
    """,
    "PyTorch's modes": """
        import torch
        def modes():
            return torch.is_grad_enabled(), torch.is_inference_mode_enabled()
        with ThreadPoolExecutor(1) as pool:
            with torch.inference_mode():
                result = [pool.submit(modes).result(), modes()]
            pool.submit(torch.set_grad_enabled, False).result()
        with ThreadPoolExecutor(1, initializer=torch.set_grad_enabled, initargs=[False]) as pool:
            result += pool.submit(modes).result(), modes()
    """,
    "a task submits another": """
        with ThreadPoolExecutor(2, initializer=int) as pool:
            result = pool.submit(lambda: pool.submit(abs, -3).result()).result()
    """,
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_pool_gives_what_real_threads_give(kernel, name):
    program, native = PRELUDE + textwrap.dedent(PROGRAMS[name]), {}
    exec(program, native)
    assert kernel.value(f"exec({program!r}, scope := {{}})\nscope['result']") == native["result"]


@pytest.mark.parametrize("task", ["time.sleep(60)", "threading.Event().wait()"])
def test_stop_reaches_the_cell_and_no_further_task_starts(kernel, task):
    code = textwrap.dedent(f"""
        import concurrent.futures, threading, time
        started = []
        def work(number):
            started.append(number)
            print("working", flush=True)
            {task}
        with concurrent.futures.ThreadPoolExecutor() as pool:
            futures = [pool.submit(work, number) for number in range(3)]
    """)

    def stop(message):
        if message["msg_type"] == "stream":
            kernel.interrupt()

    assert kernel.request("execute", {"code": code}, stop, 30)["ename"] == "KeyboardInterrupt"
    assert kernel.value("started") == [0]
