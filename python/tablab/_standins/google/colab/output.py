"""The calls of `google.colab.output` that have a meaning here."""


def clear(wait: bool = False) -> None:
    from IPython.display import clear_output

    clear_output(wait=wait)


def enable_custom_widget_manager() -> None:
    """Widgets are always on."""
