"""`tablab fetch`: fills the package cache ahead of time."""

from __future__ import annotations

import argparse

from tablab._cli.errors import UsageError
from tablab._server.network import Network
from tablab._server.packages import Packages
from tablab._server.packages.collect import Collection, is_built_in
from tablab._server.permissions import Permissions
from tablab._server.replies import Refusal


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "names", nargs="+", metavar="NAME", help="a package, as you would import or install it"
    )


def run(arguments: argparse.Namespace) -> int:
    collection = Collection(Packages(Network(Permissions())), print)
    try:
        for name in arguments.names:
            if is_built_in(name):
                print(f"{name} is built into tablab")
            else:
                collection.add(collection.provider_of(name) or name)
    except Refusal as refusal:
        raise UsageError(str(refusal)) from None
    print(f"The cache is in {collection.packages.cache.folder}")
    return 0
