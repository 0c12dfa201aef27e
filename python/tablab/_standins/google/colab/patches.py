"""Colab's replacement for `cv2.imshow`."""

from typing import Any


def cv2_imshow(image: Any) -> None:
    """Show an array that is grey, or has OpenCV's channels: BGR or BGRA."""
    from IPython.display import display
    from PIL import Image

    pixels = image.clip(0, 255).astype("uint8")
    if pixels.ndim == 3:
        channels = pixels.shape[2]
        pixels = pixels[..., 0 if channels == 1 else [2, 1, 0, 3][:channels]]
    display(Image.fromarray(pixels))
