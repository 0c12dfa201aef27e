"""Cells act on the real files of the opened folder."""

import hashlib
import os
import random
import shutil
import stat
import textwrap
import zipfile

import numpy as np
import pytest

from support.kernel import traceback_of
from tablab._server.folder import Folder


def error_of(kernel, code):
    return kernel.outputs(code)[0].get("ename")


def test_the_folder_is_the_working_directory(kernel):
    (kernel.server.folder / "données 数据.csv").write_text("a,é\n", encoding="utf-8")
    assert kernel.value("open('données 数据.csv').read()") == "a,é\n"
    assert kernel.value("open('/content/données 数据.csv').read()") == "a,é\n"


OPERATIONS = """
import glob, os, pathlib, shutil, sqlite3, tempfile, zipfile

def attempt(action):
    try:
        return action()
    except OSError as error:
        return type(error).__name__

def exercise():
    Path = pathlib.Path
    seen = []
    os.makedirs("a/b/c")
    Path("a/one.txt").write_text("hello")
    with open("a/one.txt", "a") as file:
        file.write(" world")
    with open("a/one.txt", "r+b") as file:
        file.seek(-5, 2)
        seen.append(file.read(2))
        file.write(b"XY")
        file.truncate(10)
        file.seek(14)
        file.write(b"!")
    seen.append(Path("a/b/../one.txt").read_bytes())
    os.utime("a/one.txt", (1_000_000_000, 1_000_000_000))
    shutil.copytree("a", "copy")
    seen.append(os.path.getmtime("copy/one.txt"))
    with open("copy/log", "wb", buffering=0) as log:
        log.write(b"1")
        os.rename("copy", "moved")
        log.write(b"2")
        os.fsync(log.fileno())
    seen.append(Path("moved/log").read_bytes())
    with open("moved/log", "rb", buffering=0) as old:
        os.replace("moved/one.txt", "moved/log")
        seen.append(old.read())
    with tempfile.TemporaryFile(dir=".") as nameless:
        nameless.write(b"abc" * 100_000)
        nameless.seek(299_998)
        seen.append(nameless.read())
    with zipfile.ZipFile("z.zip", "w") as archive:
        archive.write("a/one.txt")
    with zipfile.ZipFile("z.zip") as archive:
        archive.extractall("out")
    database = sqlite3.connect("d.db")
    database.executescript("create table t(x); insert into t values (7);")
    seen.append(database.execute("select x from t").fetchall())
    database.close()
    for action in [
        lambda: open("missing"), lambda: open("missing/x", "w"), lambda: open("a"),
        lambda: open("a", "w"), lambda: open("z.zip", "x"), lambda: open("z.zip/x"),
        lambda: os.mkdir("a"), lambda: os.rmdir("a"), lambda: os.listdir("z.zip"),
        lambda: os.remove("missing"), lambda: os.rename("missing", "x"),
    ]:
        seen.append(attempt(action))
    shutil.rmtree("a")
    Path("a").write_text("now a file")
    seen.append(sorted((name, os.path.isdir(name)) for name in glob.glob("**", recursive=True)))
    return seen
"""


def test_file_operations_match_those_of_native_python(kernel, here, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    native = {}
    exec(OPERATIONS, native)
    assert kernel.value(OPERATIONS + "exercise()") == native["exercise"]()
    for name in ("a", "moved/log", "out/a/one.txt"):
        assert (here / name).read_bytes() == (tmp_path / name).read_bytes()
        assert (here / name).stat().st_mode == (tmp_path / name).stat().st_mode


def test_changes_made_outside_are_seen(kernel, here):
    look = "sorted(os.listdir()), os.path.isfile('x') and open('x').read()"
    assert kernel.value(look) == ([], False)
    (here / "x").write_text("first")
    assert kernel.value(look) == (["x"], "first")
    (here / "x").write_text("again")
    assert kernel.value(look) == (["x"], "again")
    (here / "x").unlink()
    (here / "x").mkdir()
    (here / "x" / "y").write_text("below")
    assert kernel.value("os.path.isdir('x'), open('x/y').read()") == (True, "below")


def test_an_open_file_sees_growth_and_never_joins_two_versions(kernel, here):
    (here / "log").write_bytes(b"one")
    assert kernel.value("log = open('log', 'rb'); log.read()") == b"one"
    with (here / "log").open("ab") as file:
        file.write(b"two")
    assert kernel.value("log.read()") == b"two"
    (here / "new").write_bytes(b"another file altogether")
    os.replace(here / "new", here / "log")
    assert error_of(kernel, "log.read()") == "OSError"


def test_numpy_reads_writes_and_maps_files(kernel, here):
    values = np.random.default_rng(0).random((300, 500))
    np.save(here / "in.npy", values)
    kernel.run("""
        import numpy as np
        np.savez("out.npz", doubled=np.load("in.npy") * 2, row=np.load("in.npy", mmap_mode="r")[7])
        mapped = np.memmap("mapped.bin", np.int32, "w+", shape=1000)
        mapped[:] = np.arange(1000)
        with open("bystander", "w"):
            mapped.flush()
        untouched = np.memmap("in.npy", np.uint8, "r+")
        np.save("in.npy", np.ones((300, 500)))
        del untouched
    """)
    with np.load(here / "out.npz") as out:
        np.testing.assert_array_equal(out["doubled"], values * 2)
        np.testing.assert_array_equal(out["row"], values[7])
    np.testing.assert_array_equal(np.fromfile(here / "mapped.bin", np.int32), np.arange(1000))
    assert (here / "bystander").read_bytes() == b""
    np.testing.assert_array_equal(np.load(here / "in.npy"), np.ones((300, 500)))


MAPS = """
import mmap, numpy as np

def exercise():
    seen, on_disk = [], lambda: np.fromfile("grid", np.uint8).reshape(3, -1)[:, :4].tolist()
    np.zeros((3, 500_000), np.uint8).tofile("grid")
    left, right = (np.memmap("grid", np.uint8, "r+", shape=(3, 500_000)) for _ in range(2))
    watching = np.memmap("grid", np.uint8, "r", offset=500_000, shape=4)
    private = np.memmap("grid", np.uint8, "c", shape=4)
    left[:, 0::2], right[:, 1::2], private[:] = 1, 2, 9
    seen += right[1, :4].tolist(), watching.tolist()
    left.flush(), right.flush()
    seen += on_disk(), watching.tolist(), left[2, :4].tolist()
    left[0, 0] = 3
    seen.append(on_disk())
    with open("grid", "r+b", buffering=0) as file:
        first, second = mmap.mmap(file.fileno(), 8), mmap.mmap(file.fileno(), 8)
        file.seek(2)
        file.write(b"\\4")
    first[1], second[3] = 5, 6
    first.close(), second.close()
    del left
    right[2, 2] = 7
    reader = np.memmap("grid", np.uint8, "r", shape=2)
    writer = np.memmap("grid", np.uint8, "r+", shape=2)
    writer[1] = 8
    seen += right[2, :4].tolist(), reader.tolist()
    del right, reader, writer
    for _ in range(3):
        np.memmap("grid", np.uint8, "r+", shape=1)[0] += 1
    for size in 200_000, 20_000_000:
        np.zeros(size, np.uint8).tofile("line")
        start = np.memmap("line", np.uint8, "r", shape=140_001) if size < 1e6 else None
        whole = np.memmap("line", np.uint8, "r+")
        part = np.memmap("line", np.uint8, "r+", offset=140_000, shape=3)
        whole[140_000], part[1] = 1, 2
        seen += part.tolist(), int(whole[140_001]), start is None or int(start[-1])
        del whole, start
        np.ones(size, np.uint8)
        part[2] = 3
        del part
        seen.append(np.fromfile("line", np.uint8)[140_000:140_003].tolist())
    return [*seen, on_disk()]
"""


def test_memory_maps_match_those_of_native_python(kernel, here, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    native = {}
    exec(MAPS, native)
    assert kernel.value(MAPS + "exercise()") == native["exercise"]()
    assert (here / "grid").read_bytes() == (tmp_path / "grid").read_bytes()


OVERLAPS = """
import numpy as np

def part(start, stop, mode="r+"):
    return np.memmap("long", np.uint8, mode, offset=start, shape=stop - start)

def exercise():
    seen, million = [], 1_000_000
    np.zeros(10, np.uint8).tofile("long")
    first, reader = part(0, 10), part(0, 5, "r")
    grown = part(0, 40 * million)
    first[1], grown[2], grown[-1] = 1, 2, 3
    seen += first.tolist(), grown[:12].tolist(), reader.tolist()
    del first, grown, reader
    for mode in "r", "r+":
        middle = part(20 * million, 20 * million + 4, mode)
        left, right = part(million, 20 * million + 2), part(20 * million + 1, 40 * million)
        left[-1] += 4
        right[1] += 5
        seen += middle.tolist(), int(right[0]), int(right[-1])
        del middle, left, right
    log = part(0, million)
    for size in range(2, 200, 33):
        log[0] += 1
        log = part(0, size * million)
        log[-1] = size
    log.flush()
    return [*seen, np.fromfile("long", np.uint8)[million - 1 :: million].tolist(), int(log[0])]
"""


def test_maps_of_a_long_or_growing_file_see_each_other(kernel, here, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    native = {}
    exec(OVERLAPS, native)
    assert kernel.value(OVERLAPS + "exercise()") == native["exercise"]()


@pytest.mark.parametrize("ending", ["", "; large.flush()"])
def test_a_write_that_a_map_had_no_room_to_see_is_an_error(kernel, here, ending):
    kernel.run("""
        import numpy as np
        small = np.memmap("grows", np.uint8, "w+", shape=4)
        large = np.memmap("grows", np.uint8, "r+", shape=80_000_000)
        large[4] = 1
    """)
    assert "Two memory maps" in traceback_of(kernel.outputs(f"large[0] = 2{ending}")[1])
    assert (here / "grows").read_bytes()[:5] == bytes([2, 0, 0, 0, 1])
    kernel.run("del small; large[0] = 3; del large")


def test_maps_of_one_address_are_freed_in_any_order(kernel, here):
    (here / "row").write_bytes(bytes(100))
    code = """
        import numpy as np
        addresses = set()
        for _ in range(40):
            short, long = (np.memmap("row", "u1", "r", shape=size) for size in (1, 2))
            addresses.add(short.ctypes.data)
            del short, long
            # Another file, so that a map that was not freed cannot lend its memory.
            os.rename("row", "old")
            open("row", "wb").write(bytes(100))
        len(addresses)
    """
    assert kernel.value(code) < 10


@pytest.mark.parametrize("size", [2**31, 2**32 + 8])
def test_a_file_too_long_for_memory_is_refused_before_it_is_read(kernel, here, size):
    with (here / "huge").open("wb") as file:
        file.truncate(size)
    heap = "__import__('tablab._kernel.host', fromlist=['']).bridge.heapBytes()"
    before = kernel.value(heap)
    for code in ["open('huge').read()", "__import__('pathlib').Path('huge').read_bytes()"]:
        assert "Read a part at a time" in traceback_of(kernel.outputs(code)[1])
    kernel.run("file = open('huge', 'rb')")
    assert error_of(kernel, "file.read()") == "MemoryError"
    rest = "file.tell(), file.seek(-20_000, 2), len(file.read()), file.close()"
    assert kernel.value(rest) == (0, size - 20_000, 20_000, None)
    assert kernel.value(heap) < before + 2**28


def test_lines_and_arrays_too_long_for_memory_are_refused_too(kernel, here):
    np.lib.format.open_memmap(here / "huge.npy", "w+", np.uint8, (2**16, 2**16 + 1))
    for code in ["open('huge.npy').readlines()", "import numpy as np; np.load('huge.npy')"]:
        assert "in a browser" in traceback_of(kernel.outputs(code)[1])
    first, last = kernel.value("""
        with open("huge.npy", "rb") as file:
            parts = file.readlines(1), file.seek(-3, 2) and file.readlines()
        parts
    """)
    assert (len(first), last) == (1, [bytes(3)])


def test_closed_maps_give_back_their_memory(kernel, here):
    (here / "row").write_bytes(bytes(1 << 20))
    addresses = "{np.memmap('row', 'u1', 'r', shape=1).ctypes.data for _ in range(40)}"
    assert kernel.value(f"import numpy as np\nlen({addresses})") < 10


def test_a_map_is_saved_with_its_cell_and_keeps_outside_writes(kernel, here):
    (here / "row").write_bytes(b"abcde")
    kernel.run("import numpy as np; row = np.memmap('row', 'S1')")
    with (here / "row").open("r+b") as file:
        file.write(b"aBcD")
    kernel.run("row[::2] = b'-'")
    assert (here / "row").read_bytes() == b"-B-D-"
    kernel.run("del row")


@pytest.mark.parametrize(
    "code",
    [
        "import torch; torch.save({}, '../../model.pt')",
        "os.makedirs('/results/a', exist_ok=True)",
        "open('/home/someone', 'w')",
        "open('/absent/log', 'a')",
        "open('/tmp/kept', 'w').close(); os.rename('/tmp/kept', '/lib/kept')",
        "os.symlink('/', '/tmp/top'); open('/tmp/top/log', 'w')",
    ],
)
def test_a_write_that_would_never_reach_the_disk_is_refused(kernel, here, code):
    assert "tablab run --folder" in traceback_of(kernel.outputs(code)[1])


def test_scratch_space_can_be_written(kernel, here):
    kernel.run("""
        for place in ("/tmp/a/b", os.path.expanduser("~/.cache/b")):
            os.makedirs(place, exist_ok=True)
            open(place + "/c", "w").close()
        open(os.devnull, "w").close()
    """)


@pytest.fixture
def images(here):
    paths = [here / f"class{n % 6}" / f"{n}.img" for n in range(300)]
    for path in paths:
        path.parent.mkdir(exist_ok=True)
        path.write_text(path.stem)
    return paths


READ = "read = lambda n: open(f'class{n % 6}/{n}.img').read()\n"


def test_small_files_are_read_in_batches(kernel, images, monkeypatch):
    resolved, resolve = [], Folder.resolve
    monkeypatch.setattr(Folder, "resolve", lambda *call: resolved.append(call[1]) or resolve(*call))
    order = random.Random(0).sample(range(300), 300) * 2
    assert kernel.value(f"{READ}[int(read(n)) for n in {order}]") == order
    assert sum(path.endswith(".img") for path in resolved) < 100


@pytest.mark.parametrize("wait", ["input()", "while not os.path.exists('done'): time.sleep(0.01)"])
def test_what_was_read_ahead_gives_way_to_changes(kernel, here, images, wait):
    def change(message):
        if message["msg_type"] == "stream" and "ready" in message["content"]["text"]:
            times = images[200].stat()
            images[200].write_text("new")
            os.utime(images[200], ns=(times.st_atime_ns, times.st_mtime_ns))
            images[201].unlink()
            (here / "done").touch()
        elif message["msg_type"] == "input_request":
            kernel.answer("")

    code = f"""{READ}import time
first = [read(n) for n in range(150)]
open("class4/202.img", "w").write("own")
os.replace("class0/0.img", "class5/203.img")
seen = [read(202), read(203)]
print("ready", flush=True)
{wait}
seen += read(200), os.path.exists("class3/201.img")"""
    assert kernel.request("execute", {"code": code}, change, 120).get("ename") is None
    assert kernel.value("seen") == ["own", "0", "new", False]


def test_a_file_larger_than_the_transfer_window_is_copied_exactly(kernel, here):
    content = random.Random(0).randbytes((20 << 20) + 3)
    (here / "big").write_bytes(content)
    digest = kernel.value("""
        import hashlib, pathlib
        pathlib.Path("copy").write_bytes(pathlib.Path("big").read_bytes())
        hashlib.file_digest(open("copy", "rb"), "sha256").hexdigest()
    """)
    assert digest == hashlib.sha256(content).hexdigest()
    assert (here / "copy").read_bytes() == content


def test_a_file_beyond_32_bits_costs_only_what_is_read(kernel, here):
    with (here / "huge").open("wb") as file:
        file.seek(5 << 30)
        file.write(b"end")
    code = "f = open('huge', 'rb'); f.seek(-3, 2), f.read(), os.path.getsize('huge')"
    try:
        assert kernel.value(code) == (5 << 30, b"end", (5 << 30) + 3)
    finally:
        (here / "huge").unlink()


def test_the_users_modules_are_imported_and_reloaded(kernel, here):
    (here / "my_package").mkdir()
    (here / "my_package" / "__init__.py").write_text("from .part import ANSWER")
    (here / "my_package" / "part.py").write_text("ANSWER = 1")
    assert kernel.value("import my_package; my_package.ANSWER") == 1
    (here / "my_package" / "part.py").write_text("ANSWER = 2")
    assert kernel.value("import importlib; importlib.reload(my_package.part).ANSWER") == 2
    assert not list(here.rglob("__pycache__"))


def test_an_archive_from_a_mac_unpacks_and_is_removed_with_no_question(kernel, here):
    with zipfile.ZipFile(here / "a.zip", "w") as archive:
        for name in ("data/x", "data/.DS_Store", "__MACOSX/data/._x"):
            archive.writestr(name, name)
    kernel.run("import shutil; shutil.unpack_archive('a.zip', 'out')")
    assert (here / "out/data/x").read_text() == "data/x"
    kernel.run("shutil.rmtree('out')")
    assert os.listdir(here) == ["a.zip"]


def test_torch_saves_what_real_pytorch_loads(kernel, here):
    import torch

    torch.save({"weight": torch.arange(6.0).reshape(2, 3)}, here / "in.pt")
    kernel.run("import torch; torch.save(torch.load('in.pt')['weight'].sum(0), 'out.pt')")
    assert torch.load(here / "out.pt").tolist() == [3, 5, 7]


def test_cells_cannot_reach_the_edits_that_wait_in_the_browser(kernel):
    assert kernel.value("import js; js.eval('typeof indexedDB')") == "undefined"


def test_private_modes_are_kept(kernel, here):
    name = kernel.value("import tempfile; os.path.basename(tempfile.mkstemp(dir='.')[1])")
    assert stat.S_IMODE((here / name).stat().st_mode) == 0o600


def test_hidden_files_and_links_to_the_outside_are_out_of_reach(kernel, here, tmp_path):
    (tmp_path / "secret").write_text("outside")
    (here / ".env").write_text("hidden")
    (here / "out").symlink_to(tmp_path)
    (here / "alias").symlink_to(here / ".env")
    (here / "plain").write_text("plain")
    assert kernel.value("os.listdir()") == [".env", "alias", "out", "plain"]
    attempts = textwrap.dedent("""\
        open('.env')
        open('alias')
        open('.new', 'w')
        open('out/secret')
        open('out/new', 'w')
        os.remove('.env')
        os.rename('.env', 'shown')
        os.rename('plain', '.env')
        os.symlink('/', 'link')""")
    for code in attempts.splitlines():
        assert error_of(kernel, code) == "PermissionError", code
    assert error_of(kernel, f"open({str(tmp_path / 'secret')!r})") == "FileNotFoundError"
    assert sorted(os.listdir(here)) == [".env", "alias", "out", "plain"]
    assert os.listdir(tmp_path) == ["secret"]


def test_stop_ends_a_writing_loop_and_no_record_is_lost_or_doubled(kernel, here):
    code = textwrap.dedent("""
        import itertools
        with open("records", "a") as records:
            for number in itertools.count():
                records.write(f"{number}\\n")
                records.flush()
                if number == 20:
                    print("writing", flush=True)
    """)
    reply = kernel.request("execute", {"code": code}, _interrupt_on_output(kernel), 120)
    assert reply["ename"] == "KeyboardInterrupt"
    numbers = [int(line) for line in (here / "records").read_text().split()]
    assert numbers == list(range(len(numbers)))
    assert numbers[-1] >= kernel.value("number") - 1


def _interrupt_on_output(kernel):
    def listen(message):
        if message["msg_type"] == "stream" and "writing" in message["content"]["text"]:
            kernel.interrupt()

    return listen


def test_disk_usage_is_that_of_the_real_disk(kernel):
    total, _, free = kernel.value("import shutil; tuple(shutil.disk_usage('/content'))")
    real = shutil.disk_usage(kernel.server.folder)
    assert total == pytest.approx(real.total, abs=4096)
    assert free == pytest.approx(real.free, abs=1 << 30)
