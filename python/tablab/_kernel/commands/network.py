"""`wget` and `curl`. They use urllib, so the user is asked before a new host is contacted."""

from __future__ import annotations

import os
import posixpath
import shutil
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Sequence
from typing import Any

from tablab._kernel.commands.command import CommandError, Streams, command, human_size, options
from tablab._kernel.commands.saving import save_whole, unused_name

_WGET_SERVER_ERROR = 8
_CURL_SERVER_ERROR = 22


@command("wget")
def _wget(arguments: list[str], streams: Streams) -> None:
    # The last line's options change only what is printed, or skip what is done already.
    switches = ["-q --quiet", "-nc --no-clobber", "-c --continue", "-N --timestamping"]
    switches += ["-nv --no-verbose", "--show-progress"]
    values = ["-O --output-document", "-P --directory-prefix", "-U --user-agent"]
    chosen = options(arguments, switches, values, ["--header"])
    if chosen.output_document and len(chosen.operands) > 1:
        raise CommandError("not supported here: -O with several addresses", 2)
    for url in _addresses(chosen.operands):
        folder = chosen.directory_prefix or ""
        path = chosen.output_document or os.path.join(folder, _file_name(url) or "index.html")
        if chosen.no_clobber and os.path.exists(path):
            if not chosen.quiet:
                streams.complain(f"File '{path}' is there already; not retrieving.")
            continue
        if not (chosen.output_document or chosen.timestamping or getattr(chosen, "continue")):
            path = unused_name(path)
        with _open(url, chosen.header or (), chosen.user_agent) as response:
            if response.status >= 400:
                raise CommandError(
                    f"{url}: {response.status} {response.reason}", _WGET_SERVER_ERROR
                )
            os.makedirs(folder or ".", exist_ok=True)
            _save(response, path, streams)
        if not chosen.quiet and path != "-":
            streams.complain(f"'{path}' saved ({human_size(os.path.getsize(path))})")


@command("curl")
def _curl(arguments: list[str], streams: Streams) -> None:
    switches = ["-O --remote-name", "-f --fail", "--create-dirs", "-L --location"]
    switches += ["-s --silent", "-S --show-error", "-# --progress-bar"]
    chosen = options(arguments, switches, ["-o --output", "-A --user-agent"], ["-H --header"])
    if chosen.output and len(chosen.operands) > 1:
        raise CommandError("not supported here: -o with several addresses", 2)
    for url in _addresses(chosen.operands):
        path = _file_name(url) if chosen.remote_name else chosen.output or "-"
        if not path:
            raise CommandError(f"{url} has no file name: use -o")
        with _open(url, chosen.header or (), chosen.user_agent) as response:
            if response.status >= 400 and chosen.fail:
                raise CommandError(
                    f"{url}: {response.status} {response.reason}", _CURL_SERVER_ERROR
                )
            if chosen.create_dirs:
                os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
            _save(response, path, streams)


def _addresses(operands: list[str]) -> list[str]:
    if not operands:
        raise CommandError("an address is missing", 2)
    return [url if "://" in url else f"http://{url}" for url in operands]


def _open(url: str, header_lines: Sequence[str], user_agent: str | None) -> Any:
    pairs = (line.partition(":") for line in header_lines)
    headers = {name.strip(): value.strip() for name, _, value in pairs}
    if user_agent:
        headers["User-Agent"] = user_agent
    try:
        return urllib.request.urlopen(urllib.request.Request(url, headers=headers))
    except urllib.error.HTTPError as response:
        return response
    except urllib.error.URLError as error:
        raise CommandError(f"{url}: {error.reason}") from None
    except ValueError as error:
        raise CommandError(f"{url}: {error}", 2) from None


def _save(response: Any, path: str, streams: Streams) -> None:
    if path == "-":
        shutil.copyfileobj(response, streams.output)
    else:
        save_whole(response, path)


def _file_name(url: str) -> str:
    return posixpath.basename(urllib.parse.unquote(urllib.parse.urlsplit(url).path))
