"""`subprocess`, pools and `tzset`. A program prints in the kernel what it does in CPython."""

import subprocess
import sys

import pytest

SUBPROCESS = """
import os, subprocess, sys, tempfile
folder = tempfile.mkdtemp()
print(subprocess.check_output(["echo", "a b; $c"]))
print(subprocess.run(["grep", "b"], input="a\\nb\\n", capture_output=True, text=True).stdout)
print(subprocess.run("false || echo $X", shell=True, env={"X": "1"}, stdout=subprocess.PIPE))
with open(f"{folder}/out", "w") as file:
    print(subprocess.call(["ls"], cwd=folder, stdout=file), "X" in os.environ)
first = subprocess.Popen(["cat", f"{folder}/out"], stdout=subprocess.PIPE)
print(subprocess.check_output(["wc", "-c"], stdin=first.stdout).strip(), first.wait())
later = subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
later.stdin.write("late")
later.stdin.close()
print(later.stdout.read(), later.wait())
reader = "import sys; print(sys.stdin.read() * 2)"
print(subprocess.check_output([sys.executable, "-c", reader], input=b"ab"))
print(os.popen("echo hi").read(), subprocess.getstatusoutput("false"))
for words in (["false"], ["no-such-program"]):
    try:
        subprocess.run(words, check=True)
    except Exception as error:
        print(type(error).__name__)
"""

POOLS = """
import multiprocessing, multiprocessing.synchronize
from concurrent.futures import ProcessPoolExecutor
from multiprocessing.pool import ThreadPool

def grow(items):
    items.append(0)
    return len(items)

if __name__ == "__main__":
    shared, seen = [], []
    for kind in (multiprocessing.Pool, ThreadPool):
        with kind(1) as pool:
            print(pool.map(grow, [shared]), shared, pool.starmap(pow, [(2, 3)]))
            failed = pool.map_async(int, ["1", "x"], error_callback=seen.append)
            failed.wait()
            late = pool.imap(abs, [-1, -2])
            pool.close()
            pool.join()
        print(list(late), failed.successful(), seen)
    with ProcessPoolExecutor(1) as pool:
        print(list(pool.map(grow, [shared])), shared)
    lock, again = multiprocessing.Lock(), multiprocessing.RLock()
    with lock, again, again:
        print(lock.acquire(False))
    event = multiprocessing.Event()
    print(lock.acquire(False), event.is_set(), event.set(), event.wait())
"""


ZONES = """
import datetime, os, time
for zone in ("America/New_York", "Asia/Kathmandu", "Australia/Sydney", "JST-9", "ABC3:30", "UTC"):
    os.environ["TZ"] = zone
    time.tzset()
    print(time.timezone, time.altzone, time.daylight, time.strftime("%H %z", time.localtime(0)))
    for moment in (1_700_000_000, 1_720_000_000, 1_730_611_800, 1_730_615_400):
        local, fields = datetime.datetime.fromtimestamp(moment), time.localtime(moment)
        print(local.astimezone().isoformat(), local.timestamp(), fields, time.mktime(fields))
    print(time.mktime((2024, 7, 32, 1, 0, 0, 0, 0, -1)))
del os.environ["TZ"]
time.tzset()
"""


@pytest.mark.parametrize(
    "program", [SUBPROCESS, POOLS, ZONES], ids=["subprocess", "pools", "time zones"]
)
def test_a_program_prints_what_it_does_with_real_processes(page_kernel, tmp_path, program):
    (tmp_path / "program.py").write_text(program)
    expected = subprocess.check_output([sys.executable, tmp_path / "program.py"], text=True)
    assert page_kernel.printed(program) == expected
