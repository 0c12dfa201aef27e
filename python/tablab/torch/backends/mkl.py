"""There is no MKL."""


def is_available() -> bool:
    return False
