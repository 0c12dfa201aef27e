"""What libraries use of PyTorch's compiled core."""


def _log_api_usage_once(event: str) -> None:
    """Nothing is logged."""
