"""What libraries ask about the CPU."""


def get_cpu_capability() -> str:
    """PyTorch's word for a build with no kernels for special vector instructions."""
    return "DEFAULT"
