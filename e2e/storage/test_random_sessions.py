"""Two tabs edit, undo, reload and rename at random. No text is lost, and none turns up twice."""

import json
import random
from dataclasses import dataclass, field

import pytest
from playwright.sync_api import expect

STEPS = 40


@dataclass
class File:
    folder: list[str]
    name: str
    cells: list[str]
    saves: int = 0

    @property
    def path(self):
        return f"{self.folder[0]}/{self.name}"


@dataclass
class View:
    """What a tab should show. `saves` and `base` are its file's when the two last agreed."""

    tab: object
    file: File
    cells: list[str] = field(default_factory=list)
    base: list[str] = field(default_factory=list)
    saves: int = 0
    done: list[list[str]] = field(default_factory=list)
    undone: list[list[str]] = field(default_factory=list)

    def agree(self):
        self.cells = self.base = self.file.cells
        self.saves = self.file.saves

    def load(self):
        self.agree()
        self.done, self.undone = [], []

    @property
    def is_behind(self):
        return self.saves != self.file.saves


class Session:
    def __init__(self, visitor, seed):
        self.chance, self.count = random.Random(seed), 0
        self.folder = ["work"]  # Shared by all files, so that one rename moves them all.
        self.files = [File(self.folder, "lesson.ipynb", [""])]
        self.views = [View(visitor.open("work/lesson.ipynb"), self.files[0]) for _ in range(2)]
        for view in self.views:
            view.load()

    @property
    def view(self):
        return self.views[0]

    def word(self):
        self.count += 1
        return f"w{self.count}_"

    def pick_cell(self):
        index = self.chance.randrange(len(self.view.cells))
        self.view.tab.cells.nth(index).locator(".cm-content").focus()
        self.view.tab.press("Escape")
        return index, list(self.view.cells)

    def edited(self, cells, is_new=True):
        """The save is left to the page, unless it must meet the other tab's."""
        view = self.view
        if is_new:
            view.done, view.undone = [*view.done, view.cells], []
        if view.is_behind:
            view.tab.save()
            name = view.tab.name.rpartition("/")[2]
            if name == view.file.name:
                assert view.file.cells in (view.base, cells), "the other tab's text was overwritten"
            else:
                assert name not in [file.name for file in self.files]
                view.file = File(self.folder, name, cells)
                self.files.append(view.file)
        view.file.cells = cells
        view.file.saves += 1
        view.agree()

    def type(self):
        (index, cells), word = self.pick_cell(), self.word()
        self.view.tab.append(word, index)
        cells[index] += word
        self.edited(cells)

    def insert(self):
        if len(self.view.cells) < 5:
            index, cells = self.pick_cell()
            self.view.tab.press("b")
            self.edited([*cells[: index + 1], "", *cells[index + 1 :]])

    def delete(self):
        if len(self.view.cells) > 1:
            index, cells = self.pick_cell()
            self.view.tab.press("d", "d")
            self.edited(cells[:index] + cells[index + 1 :])

    def undo(self):
        self.go("z", self.view.done, self.view.undone)

    def redo(self):
        self.go("Shift+Z", self.view.undone, self.view.done)

    def go(self, key, source, target):
        if source:
            self.pick_cell()
            self.view.tab.press(key)
            target.append(self.view.cells)
            self.edited(source.pop(), is_new=False)

    def reload(self):
        self.view.tab.reload()
        self.view.load()

    def rename(self):
        tab, file = self.view.tab, self.view.file
        file.name = f"{self.word()}.ipynb"
        tab.page.locator(".notebook-name").click()
        tab.page.get_by_label("Name", exact=True).fill(file.name)
        tab.press("Enter")

    def rename_folder(self):
        self.view.tab.show_files()
        old, self.folder[0] = self.folder[0], self.word()
        self.view.tab.rename(old, self.folder[0])

    def switch(self):
        """Side by side, a tab can be typed in before it has looked at its file again."""
        self.view.tab.save()
        self.views.reverse()

    def switch_and_look(self):
        self.switch()
        if self.view.cells != self.view.file.cells:
            self.view.tab.come_back()
            self.view.load()

    def step(self):
        weights = {"type": 8, "insert": 2, "delete": 2, "undo": 4, "redo": 2, "reload": 3}
        weights |= {"rename": 1, "rename_folder": 1, "switch": 2, "switch_and_look": 3}
        [name] = self.chance.choices(list(weights), list(weights.values()))
        print(name)
        getattr(self, name)()
        for view in self.views:
            view.tab.shows(*view.cells)
            view.tab.is_at(view.file.path)


@pytest.mark.slow
@pytest.mark.parametrize(("visitor", "seed"), [("local", 8), ("on_site", 27)], indirect=["visitor"])
def test_no_text_is_lost(visitor, seed):
    session = Session(visitor, seed)
    for _ in range(STEPS):
        session.step()
    assert len(session.files) > 1, "this seed leads to no conflict"
    session.view.tab.save()
    for view in session.views:
        expect(view.tab.page.locator(".save-state")).to_have_text("Saved")
    stored = {
        path: ["".join(cell["source"]) for cell in json.loads(content)["cells"]]
        for path, content in visitor.everything().items()
        if path.endswith(".ipynb")
    }
    expected = {file.path: file.cells for file in session.files}
    assert stored == {"notes.ipynb": ["one", "two"], **expected}
