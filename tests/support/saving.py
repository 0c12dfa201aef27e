from tablab import _notebooks


def saved_over(content, notebook, name):
    """What a file with `content` holds once the page has saved `notebook` to it."""
    like, checked = _notebooks.parse(content, name), _notebooks.check(notebook, name)
    return content if like.holds(checked) else b"".join(_notebooks.encode(checked, name, like))
