"""The built-in `!` commands, which need no browser. The real programs are the reference."""

import gzip
import http.server
import os
import shutil
import subprocess
import tarfile
import threading
import zipfile
from contextlib import chdir
from pathlib import Path

import pytest

from tablab._kernel.commands import capture


def populate(folder):
    (folder / "data" / "deep").mkdir(parents=True)
    (folder / "data" / "deep" / "c.csv").write_text("x,y\n1,2\n")
    (folder / "a.txt").write_text("".join(f"line {n}\n" for n in range(15)))
    (folder / "b c.txt").write_text("Alpha (1)\nbeta+\n")
    (folder / "d.gz").write_bytes(gzip.compress(b"packed\n", mtime=0))
    return folder


def tree(folder):
    return {p.relative_to(folder): p.is_file() and p.read_bytes() for p in folder.rglob("*")}


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(populate(tmp_path))
    return tmp_path


@pytest.mark.skipif(not shutil.which("bash"), reason="the reference is bash")
@pytest.mark.parametrize(
    "line",
    [
        "ls",
        "ls -F data a.txt | grep .",
        "ls *.txt; ls -r | head -2",
        "cat 'b c.txt' b\\ c.txt \"b c.txt\" # comment",
        "head -n 3 a.txt && tail -2 a.txt && tail -n +14 a.txt",
        "cat a.txt | grep -v 1 | wc -l",
        "grep -in 'alpha (' *.txt; grep -c 'beta+\\|line' *.txt; grep -E '1[0-2]$' a.txt",
        "grep nothing a.txt || echo none",
        "mkdir -p x/y && cp -r data x/y && mv a.txt x && touch x/new",
        "cp a.txt 'b c.txt' data; mv data renamed",
        "rm -rf data missing; rm *.txt",
        "rm missing 2>/dev/null && echo never",
        "echo one > out; echo 'two > three' >> out; wc -c < out",
        "echo \"$GREETING\" '$GREETING' ${GREETING}x \\$5 '*'",
        "cd data && ls\nls deep",
        "find . -name '*.txt' -type f | sort; find data -maxdepth 1 | sort -r",
        "find -iname 'C.*'; find data/ -type d | sort; false || cat a.txt a.txt | sort -u",
        "sed 's/e 1/[&]/; 2,4d; $p' a.txt; sed -n '/ 3/,/ 5/p;12q' a.txt; sed '3!d' a.txt",
        r"sed -E 's|(l)(i)|\2\1/|g' a.txt; sed 's/a*/-/gI' 'b c.txt'; echo -n x | sed s/x/y/",
        r"sed -i -e 's/(1)/\&/' -e 's/\(b\)eta+/\1\n/' 'b c.txt'; sed -i.old /1/d a.txt",
        'echo "pip install a>=1"',
        "gunzip -c d.gz; gunzip d.gz",
        "tar czf t.tgz data; mkdir o; tar -xzf t.tgz -C o; rm t.tgz",
    ],
)
def test_a_line_does_what_bash_does(tmp_path, monkeypatch, line):
    monkeypatch.setenv("GREETING", "hello")
    monkeypatch.setenv("LC_ALL", "C")
    ours, theirs = populate(tmp_path / "ours"), populate(tmp_path / "theirs")
    real = subprocess.run(["bash", "-c", line], cwd=theirs, capture_output=True, text=True)
    with chdir(ours):
        assert capture(line) == (real.returncode, real.stdout)
        assert Path.cwd() == ours
    assert tree(ours) == tree(theirs)


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("rm a.txt; echo $(ls)", "no shell"),
        ("rm a.txt &", "no shell"),
        ("cat 'open", "cannot run"),
        ("rm -r $NOT_SET/data", "$NOT_SET is not set"),
        ("rm -rf .", "refusing"),
        ("rm data", "rm -r"),
        ("rm --interactive a.txt", "not supported here: --interactive"),
        ("cp -r data data/deep", "into itself"),
        ("cat missing", "cat: missing: No such file"),
        ("find . -delete", "not supported here: -delete"),
        ("find . ! -name a.txt", "not supported here: !"),
        ("unzip a.txt", "not a zip file"),
        ("echo numpy>=2", "in quotes"),
        ("sudo apt-get install -y x", "use %pip install"),
        ("ffmpeg -i a.txt", "ffmpeg: there is no shell"),
        ("sed -i y/a/b/ a.txt", "not supported here: y/a/b/"),
        ("git push", "not supported here: push"),
        ("git clone missing", "no Git repository"),
        ("git pull", "no repository"),
    ],
)
def test_a_bad_line_says_why_and_changes_nothing(here, line, complaint):
    before = tree(here)
    status, text = capture(line)
    assert status != 0 and complaint in text
    assert tree(here) == before


def test_unzip_keeps_existing_files_unless_told(here):
    assert capture("zip -qr all data a.txt") == (0, "")
    assert zipfile.ZipFile("all.zip").read("data/deep/c.csv") == b"x,y\n1,2\n"
    Path("a.txt").write_text("edited")
    assert "kept 2 existing files" in capture("unzip -q all.zip")[1]
    assert Path("a.txt").read_text() == "edited"
    assert capture("unzip -qq -o all.zip -d . && head -1 a.txt") == (0, "line 0\n")


def test_gunzip_leaves_nothing_of_a_file_that_is_cut_short(here):
    Path("cut.gz").write_bytes(gzip.compress(os.urandom(99))[:-9])
    before = tree(here)
    assert capture("gunzip cut.gz")[0] == 1
    assert tree(here) == before


def test_archives_stay_inside_their_folder(here):
    with zipfile.ZipFile("odd.zip", "w") as archive:
        archive.writestr("../escaped", "x")
    with tarfile.open("odd.tar", "w") as archive:
        archive.add("a.txt", "../escaped")
    capture("unzip odd.zip -d data")
    assert capture("tar xf odd.tar -C data")[0] == 1
    assert not os.path.exists("escaped")


def test_python_gives_its_exit_status_and_traceback(here):
    Path("job.py").write_text("import sys\nprint(sys.argv)\nsys.exit(int(sys.argv[1]))")
    assert capture("python -u job.py 3") == (3, "['job.py', '3']\n")
    status, text = capture("python job.py x")
    assert status == 1 and "ValueError" in text and "runpy" not in text


@pytest.fixture
def site(here, monkeypatch):
    class Quiet(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *arguments):
            pass

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    server = http.server.HTTPServer(
        ("127.0.0.1", 0), lambda *arguments: Quiet(*arguments, directory=here / "data")
    )
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield f"http://127.0.0.1:{server.server_port}/deep"
    server.shutdown()
    server.server_close()


def test_wget_and_curl_name_their_files_as_the_real_ones_do(site):
    lines = [
        "wget -q {}?raw=1",
        "wget -q {}",
        "wget -q -nc {}",
        "wget -qP got {}",
        "curl -sLo e.csv {}",
    ]
    for line in lines:
        assert capture(line.format(f"{site}/c.csv")) == (0, "")
    found = {
        str(path): path.read_text() for path in Path().rglob("*.csv*") if "data" not in path.parts
    }
    assert found == dict.fromkeys(
        ["c.csv", "c.csv.1", str(Path("got/c.csv")), "e.csv"], "x,y\n1,2\n"
    )
    assert capture(f"curl -s {site}/c.csv | tail -1") == (0, "1,2\n")


def test_a_failed_download_leaves_the_old_file(site):
    assert capture(f"wget -O a.txt {site}/missing")[0] == 8
    assert capture(f"curl -f -o a.txt {site}/missing")[0] == 22
    assert Path("a.txt").read_text().startswith("line 0")


@pytest.mark.skipif(not shutil.which("chmod"), reason="the reference is chmod")
@pytest.mark.parametrize("mode", ["600", "+x", "u+x,go-r", "a=r", "g=rw"])
def test_chmod_sets_the_bits_that_the_real_one_does(here, mode):
    subprocess.run(["chmod", mode, "d.gz"], check=True, umask=0o22)
    assert capture(f"chmod {mode} a.txt") == (0, "")
    assert os.stat("a.txt").st_mode == os.stat("d.gz").st_mode
