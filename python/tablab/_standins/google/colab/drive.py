"""Google Drive is not reachable, and not needed: cells see the opened folder."""


def mount(mountpoint: str, *arguments: object, **options: object) -> None:
    raise NotImplementedError(
        "Google Drive cannot be mounted in tablab. /content is the folder that you opened: "
        f"put your files under {mountpoint}/MyDrive, and remove this call."
    )
