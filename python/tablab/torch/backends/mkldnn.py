"""There is no oneDNN."""

enabled = False


def is_available() -> bool:
    return False
