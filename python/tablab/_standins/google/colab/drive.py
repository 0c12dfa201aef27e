"""Google Drive is not reachable, and not needed: cells see the opened folder."""

import os


def mount(mountpoint: str, *arguments: object, **options: object) -> None:
    """Succeeds if the user has made a local folder in Drive's place."""
    folder = os.path.join(mountpoint, "MyDrive")
    if not os.path.isdir(folder):
        raise NotImplementedError(
            "Google Drive cannot be mounted in tablab. /content is the folder that you opened: "
            f"put your files under {folder}, and run this cell again."
        )
    print(f"{folder} is a folder on this computer, and not Google Drive.")
