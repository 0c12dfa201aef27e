"""Failures that the command line reports in one line."""


class UsageError(Exception):
    """A bad call or file: exit status 2."""


class KernelError(Exception):
    """The kernel or its browser died, or ran out of time: exit status 1."""


class KernelTimeout(KernelError):
    """The kernel did not answer in the time allowed."""
