"""The loopback server: the page, the kernel's assets and the user's folder."""

from tablab._server.server import Server

__all__ = ["Server"]
