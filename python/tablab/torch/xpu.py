"""Intel's GPUs, which libraries look for. Here any GPU is `torch.cuda`."""


def is_available() -> bool:
    return False


def is_initialized() -> bool:
    return False


def device_count() -> int:
    return 0


def manual_seed(seed: int) -> None:
    """As in PyTorch, seeding a device that is absent does nothing."""


manual_seed_all = manual_seed
