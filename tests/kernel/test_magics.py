"""IPython's habits in the browser: magics, `!` commands, matplotlib and Colab's helpers."""

import base64

import pytest

from support.kernel import contents, text_of, traceback_of
from support.mirror import matplotlib_mirror

STATS = "import torch, tablab.gpu\nx = torch.ones(64, 64, device='cuda'); x.sum().item()\n"
DISPATCHES = "tablab.gpu.stats().dispatches"


@pytest.mark.parametrize(
    ("magic", "runs"), [("%time y = x @ x", 1), ("%time x @ x", 1), ("%timeit -n 5 -r 2 x @ x", 10)]
)
def test_timing_includes_gpu_work_even_if_its_result_is_dropped(page_kernel, magic, runs):
    code = f"{STATS}before = {DISPATCHES}\n{magic}\nmade = {DISPATCHES} - before"
    text = page_kernel.printed(code)
    assert "Wall time" in text or "per loop" in text
    assert page_kernel.value("made") >= runs


def test_time_reports_only_after_the_gpu_has_finished(page_kernel):
    code = "%time y = x @ x\nbool(tablab._gpu.get_device()._quarantine.unchecked)"
    assert page_kernel.value(STATS + code) is False


def test_time_keeps_the_value_the_variables_and_the_users_line(page_kernel):
    assert page_kernel.value("%%time\na = 2\na + 1") == 3
    assert page_kernel.value("def f(n):\n    %time n + a\n    return 1\nf(1)") == 1
    assert "ZeroDivisionError" in traceback_of(page_kernel.outputs("%%time\n1 / 0")[1])


def test_writefile_run_and_python(page_kernel):
    page_kernel.run("%%writefile job.py\nimport sys\nseen = __name__, sys.argv[1:]\nprint(*seen)")
    assert (page_kernel.server.folder / "job.py").read_text().startswith("import sys")
    assert page_kernel.value("%run job.py a 'b c'\nseen") == ("__main__", ["a", "b c"])
    assert page_kernel.printed("!python job.py --fast") == "__main__ ['--fast']\n"


def test_commands_take_python_values_and_give_lists(page_kernel):
    code = """
        folder = "made here"
        !mkdir "{folder}" && echo one > "$folder/a.txt"
        def inside(name):
            found = !cat "{folder}/{name}"
            !cp "{folder}/{name}" "{folder}/b.txt"
            return list(found)
        listed = inside("a.txt")
        names = !ls "$folder"
        listed, list(names)
    """
    assert page_kernel.value(code) == (["one"], ["a.txt", "b.txt"])
    assert "b.txt" in page_kernel.printed("%ls made*")
    assert page_kernel.printed("%%bash\ncd made*\ncat a.txt") == "one\n"


def test_other_commands_explain_that_there_is_no_shell(page_kernel):
    assert "make: there is no shell" in page_kernel.printed("!make all")
    assert page_kernel.value("_exit_code") == 127
    assert "no shell" in page_kernel.printed("import os; os.system('make')")


def test_nvidia_smi_names_the_adapter(page_kernel):
    adapter = page_kernel.request("kernel_info", {})["adapter"]
    assert adapter["name"] in page_kernel.printed("!nvidia-smi")


def test_pip_counts_torch_as_installed_and_lists_what_is_bundled(page_kernel):
    page_kernel.run("%pip install -q torch numpy>=2")
    assert page_kernel.value("!pip install torch torchvision\n_exit_code") == 0
    assert page_kernel.printed("!pip freeze | grep -i ^ipywidgets").startswith("ipywidgets==8")
    assert not (page_kernel.server.folder / "=2").exists()


def test_tqdm_draws_a_text_bar(page_kernel):
    text = page_kernel.printed("from tqdm.auto import tqdm\nfor _ in tqdm(range(3)): pass")
    assert text.startswith("\r") and "3/3" in text and "Warning" not in text


@pytest.mark.parametrize(
    "code",
    ["plt.plot([1, 2])", "plt.plot([1, 2]); plt.show()", "%matplotlib inline\nplt.plot([1, 2]);"],
)
def test_matplotlib_shows_one_inline_image(page_kernel, code):
    matplotlib_mirror()
    messages = page_kernel.run(f"import matplotlib.pyplot as plt\n{code}", timeout=280)
    (image,) = contents(messages, "display_data")
    assert base64.b64decode(image["data"]["image/png"]).startswith(b"\x89PNG")
    assert text_of(messages) == ""
    assert page_kernel.run("pass") == []


def test_colabs_modules_leave_the_google_namespace_to_real_packages(page_kernel):
    package = page_kernel.server.folder / "google" / "other"
    package.mkdir(parents=True)
    (package / "__init__.py").write_text("name = __name__")
    assert (
        page_kernel.value("import google.colab, google.other\ngoogle.other.name") == "google.other"
    )
    _, messages = page_kernel.outputs(
        "from google.colab import drive\ndrive.mount('/content/drive')"
    )
    assert "/content is the folder that you opened" in traceback_of(messages)


def test_gpu_profile_runs_its_cell_and_reports_the_dispatches(page_kernel):
    page_kernel.run(STATS)
    (shown,) = contents(
        page_kernel.run("%%gpu_profile\ntotal = (x @ x).sum().item()"), "display_data"
    )
    assert "dispatches took" in shown["data"]["text/plain"]
    assert page_kernel.value("total") == 64**3
