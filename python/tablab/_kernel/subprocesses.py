"""Lets `subprocess` run what `!` can. A command runs to its end before `Popen` returns."""

from __future__ import annotations

import errno
import io
import os
import shlex
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import chdir, contextmanager
from types import GenericAlias
from typing import IO, AnyStr, BinaryIO, Self, TextIO, cast

from tablab._kernel.outputs import ByteStream

_Name = str | bytes | os.PathLike[str]
_Target = int | IO[bytes] | IO[str] | None


class Popen:
    """With `stdin=PIPE` it runs when its outcome is asked for, on what was written by then."""

    __class_getitem__ = classmethod(GenericAlias)  # type: ignore[var-annotated]
    pid = os.getpid() + 1

    def __init__(
        self,
        args: _Name | Sequence[_Name],
        bufsize: int = -1,
        executable: _Name | None = None,
        stdin: _Target = None,
        stdout: _Target = None,
        stderr: _Target = None,
        *,
        shell: bool = False,
        cwd: _Name | None = None,
        env: Mapping[str, str] | None = None,
        text: bool | None = None,
        universal_newlines: bool | None = None,
        encoding: str | None = None,
        errors: str | None = None,
        **about_the_process: object,
    ) -> None:
        from tablab._kernel import commands

        words = [*map(os.fsdecode, [args] if isinstance(args, (str, bytes, os.PathLike)) else args)]
        if not shell and commands.find(words[0]) is None:
            reason = "A browser starts no programs, and this is no built-in command"
            raise FileNotFoundError(errno.ENOENT, reason, words[0])
        self.args = args
        self.returncode: int | None = None
        self._line = words[0] if shell else shlex.join(words)
        self._targets, self._env = (stdin, stdout, stderr), env
        self._folder = os.path.abspath(cwd or ".")
        self._pipes = [_Pipe() if each == subprocess.PIPE else None for each in self._targets]
        is_text = text or universal_newlines or encoding or errors
        self.stdin, self._stdout, self._stderr = (
            io.TextIOWrapper(pipe, encoding, errors, write_through=True)
            if pipe and is_text
            else pipe
            for pipe in self._pipes
        )
        if self.stdin is None:
            self.wait()

    @property
    def stdout(self) -> _Pipe | TextIO | None:
        self.wait()
        return self._stdout

    @property
    def stderr(self) -> _Pipe | TextIO | None:
        self.wait()
        return self._stderr

    def wait(self, timeout: float | None = None) -> int:
        from tablab._kernel import commands

        if self.returncode is None:
            (stdin, stdout, stderr), (given, printed, complained) = self._targets, self._pipes
            source = io.BytesIO(given.getvalue()) if given else _file(stdin, "rb")
            output = printed or _file(stdout, "wb") or cast(BinaryIO, ByteStream(sys.stdout))
            error = output if stderr == subprocess.STDOUT else complained or _file(stderr, "wb")
            streams = commands.Streams(
                source, output, error or cast(BinaryIO, ByteStream(sys.stderr))
            )
            # If Stop ends the command, the `wait` of a `with` block must not run it again.
            self.returncode = -2
            with chdir(self._folder), _environment(self._env):
                self.returncode = commands.run_line(self._line, streams)
            for pipe in filter(None, (printed, complained)):
                pipe.seek(0)
        return self.returncode

    def poll(self) -> int:
        return self.wait()

    def communicate(
        self, input: AnyStr | None = None, timeout: float | None = None
    ) -> tuple[str | bytes | None, str | bytes | None]:
        if input and self.stdin:
            cast(IO[AnyStr], self.stdin).write(input)
        output, error = (pipe.read() if pipe else None for pipe in (self.stdout, self.stderr))
        return output, error

    def kill(self) -> None:
        self.returncode = -9 if self.returncode is None else self.returncode

    terminate = kill

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.wait()


class _Pipe(io.BytesIO):
    def close(self) -> None:
        """A program closes a command's input before the command has read it."""


def _file(target: _Target, mode: str) -> BinaryIO | None:
    if target is None or target == subprocess.DEVNULL:
        return None if target is None else io.BytesIO()
    if isinstance(target, int):
        return cast(BinaryIO, open(target, mode, buffering=0, closefd=False))
    if isinstance(target, io.TextIOBase):
        text = cast(TextIO, target)
        return text.buffer if mode == "rb" else cast(BinaryIO, ByteStream(text))
    return cast(BinaryIO, target)


@contextmanager
def _environment(variables: Mapping[str, str] | None) -> Iterator[None]:
    before = dict(os.environ)
    if variables is not None:
        variables = dict(variables)
        os.environ.clear()
        os.environ.update(variables)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)
