"""Programs written against a release must keep working, so no pinned name or argument may go.

`python tests/manual/test_public_names.py` adds today's new names to the list.
"""

import argparse
import importlib
import inspect
from pathlib import Path

from tablab import _cli

PINNED = Path(__file__).with_name("public_names.txt")
MODULES = ["gpu", "gpu.pipelines", "sim", "devices", "debug", "numpy"]
BY_NAME = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)


def arguments_of(name, value):
    if inspect.isfunction(value):
        for argument in inspect.signature(value).parameters.values():
            if argument.name != "self" and argument.kind in BY_NAME:
                yield f"{name}({argument.name})"


def names_in(module_name):
    module = importlib.import_module(f"tablab.{module_name}")
    for name in getattr(module, "__all__", None) or dir(module):
        value, path = getattr(module, name), f"{module_name}.{name}"
        if name.startswith("_") or name == "annotations":
            continue
        yield path
        # The NumPy namespace follows NumPy's own arguments, which its tests check.
        if module_name != "numpy":
            yield from arguments_of(path, value)
            if inspect.isclass(value) and value.__module__.startswith("tablab"):
                members = {*vars(value), *getattr(value, "__dataclass_fields__", ())}
                for member in (each for each in members if not each.startswith("_")):
                    yield f"{path}.{member}"
                    yield from arguments_of(f"{path}.{member}", getattr(value, member, None))


def flags_of(command, parser):
    for action in parser._actions:
        yield from (f"{command} {flag}" for flag in action.option_strings if flag != "-h")
        if isinstance(action.choices, dict):
            for name, inner in action.choices.items():
                yield from flags_of(f"{command} {name}", inner)


def current_names():
    names = {name for module in MODULES for name in names_in(module)}
    for command in ("serve", *_cli._COMMANDS):
        parser = argparse.ArgumentParser()
        importlib.import_module(f"tablab._cli.{command}").add_arguments(parser)
        names.update(flags_of("tablab" if command == "serve" else f"tablab {command}", parser))
    return names


def test_every_pinned_name_still_exists_and_every_public_name_is_pinned():
    pinned, current = set(PINNED.read_text().splitlines()), current_names()
    assert not pinned - current, "these were released, and may not be removed"
    assert not current - pinned, "pin these, or make them private"


if __name__ == "__main__":
    names = current_names() | set(PINNED.read_text().splitlines())
    PINNED.write_text("".join(f"{name}\n" for name in sorted(names)))
