"""Puts the routes together."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import cast, get_args

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from tablab._server import assets
from tablab._server.file_routes import FileRoutes
from tablab._server.folder import Folder
from tablab._server.gate import Tokens
from tablab._server.history import History
from tablab._server.history_routes import HistoryRoutes
from tablab._server.kernel_bytecode import KernelBytecode
from tablab._server.kernel_downloads import KernelDownloads
from tablab._server.kernel_files import KernelFiles
from tablab._server.kernel_routes import kernel_route
from tablab._server.network import Network
from tablab._server.notebook_routes import NotebookRoutes
from tablab._server.output_scripts import OutputScripts
from tablab._server.packages import Packages
from tablab._server.permissions import Kind, Permission, Permissions
from tablab._server.replies import EXCEPTION_HANDLERS, Refusal, parameter, reply
from tablab._server.whereabouts import Whereabouts


def create_application(
    folder: Folder,
    permissions: Permissions,
    tokens: Tokens,
    extra_routes: Sequence[BaseRoute],
) -> Starlette:
    about = {
        "id": folder_id(folder.place),
        "name": folder.place.name or str(folder.place),
        "kernelToken": tokens.kernel,
        "secret": tokens.secret,
    }
    history = History(folder)
    whereabouts = Whereabouts(folder, history)
    network = Network(permissions)
    kernel_calls = {
        **KernelFiles(folder).handlers(),
        **KernelDownloads(network).handlers(),
        **OutputScripts(network).handlers(),
        **Packages(network).handlers(),
        **KernelBytecode(folder_id(folder.place)).handlers(),
    }

    def change_permission(request: Request) -> Response:
        kind = parameter(request, "kind")
        if kind not in get_args(Kind):
            raise Refusal("invalid", f"there is no permission of the kind {kind!r}")
        change = permissions.grant if request.method == "PUT" else permissions.revoke
        change(Permission(cast(Kind, kind), parameter(request, "target")))
        return reply(None)

    routes = [
        *extra_routes,
        kernel_route(kernel_calls),
        *FileRoutes(folder, whereabouts, history).routes(),
        *NotebookRoutes(folder, whereabouts, history).routes(),
        *HistoryRoutes(folder, history).routes(),
        Route("/api/folder", lambda _: reply(about)),
        Route("/api/permissions", lambda _: reply([p._asdict() for p in permissions.all()])),
        Route("/api/permissions", change_permission, methods=["PUT", "DELETE"]),
        Route("/api/outside-requests", lambda _: reply(network.log())),
        *assets.routes(),
    ]
    return Starlette(routes=routes, exception_handlers=EXCEPTION_HANDLERS)


def folder_id(root: Path) -> str:
    return hashlib.sha256(os.fsencode(root)).hexdigest()[:32]
