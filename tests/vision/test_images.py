import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image

import tablab.torch as torch

PIXELS = np.random.default_rng(0).integers(0, 256, (5, 7, 3), dtype=np.uint8)
PLANES = PIXELS.transpose(2, 0, 1)


def encoded(image, kind, **options):
    image.save(file := io.BytesIO(), kind, **options)
    return torch.frombuffer(bytearray(file.getvalue()), dtype=torch.uint8)


def test_a_png_keeps_its_pixels_in_every_mode(our_vision, tmp_path):
    our_vision.io.write_png(torch.from_numpy(PLANES), path := tmp_path / "é.png")
    read = our_vision.io.decode_image
    np.testing.assert_array_equal(read(path), PLANES)
    np.testing.assert_array_equal(read(path, "RGBA"), [*PLANES, np.full((5, 7), 255)])
    np.testing.assert_allclose(
        read(path, "GRAY")[0], PIXELS @ [0.2989, 0.587, 0.1141] - 0.5, 0, 0.51
    )


def test_masks_and_depth_maps_keep_their_numbers(our_vision):
    labels = Image.fromarray(PLANES[0] % 3)
    labels.putpalette([0, 0, 0, 200, 0, 0, 0, 90, 0])
    deep, bits = PLANES[0].astype(np.uint16) * 200, PLANES[0] > 99
    for image, expected in [
        (labels, PLANES[0] % 3),
        (Image.fromarray(deep), deep),
        (Image.fromarray(bits), bits * np.uint8(255)),
    ]:
        found = our_vision.io.decode_png(encoded(image, "PNG"))
        np.testing.assert_array_equal(found.numpy(), expected[None], strict=True)


def test_a_photo_is_turned_upright_only_on_request(our_vision):
    (exif := Image.Exif())[0x0112] = 6
    file = encoded(Image.fromarray(PIXELS), "JPEG", exif=exif)
    stored = our_vision.io.decode_jpeg(file)
    upright = our_vision.io.decode_image(file, apply_exif_orientation=True)
    assert stored.shape == (3, 5, 7) and torch.equal(upright, stored.rot90(-1, (1, 2)))


def test_an_animation_has_all_its_frames(our_vision):
    first, second = (Image.new("RGB", (3, 2), colour) for colour in ("red", "blue"))
    frames = our_vision.io.decode_gif(encoded(first, "GIF", save_all=True, append_images=[second]))
    assert frames[:, :, 0, 0].tolist() == [[255, 0, 0], [0, 0, 255]]


def test_bad_files_say_what_is_wrong(our_vision):
    file = encoded(Image.fromarray(PIXELS), "PNG")
    for data, problem in [
        (file[:90], "damaged"),
        (file[:20], "damaged"),
        (file[9:], "not an image"),
    ]:
        with pytest.raises(RuntimeError, match=problem):
            our_vision.io.decode_image(data)
    with pytest.raises(RuntimeError, match="not a JPEG"):
        our_vision.io.decode_jpeg(file)


@pytest.mark.parametrize("kind, channels", [(0, 1), (4, 2), (2, 3), (6, 4)])
def test_sixteen_bits_are_kept_in_colour_too(our_vision, kind, channels):
    def chunk(body):
        return struct.pack(f">I{len(body)}sI", len(body) - 4, body, zlib.crc32(body))

    samples = np.random.default_rng(0).integers(0, 2**16, (3, 5, channels), dtype=np.uint16)
    # With the filter that takes each byte from the same one of the pixel before.
    rows = np.diff(samples.astype(">u2").view(np.uint8), axis=1, prepend=np.uint8(0))
    parts = [
        b"IHDR" + struct.pack(">IIBB3x", 5, 3, 16, kind),
        b"IDAT" + zlib.compress(b"".join(b"\1" + row.tobytes() for row in rows)),
        b"IEND",
    ]
    file = bytearray(b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, parts)))
    found = our_vision.io.decode_png(torch.frombuffer(file, dtype=torch.uint8))
    np.testing.assert_array_equal(found.numpy(), samples.transpose(2, 0, 1), strict=True)
