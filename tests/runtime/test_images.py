import struct
import zlib
from pathlib import Path

import cv2
import numpy as np
import PIL.Image
import PIL.ImageFile
import pytest

from palm_edge.engines.errors import PalmEdgeError
from palm_edge.runtime.images import list_images, load_image, read_image

BGR = cv2.resize(np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8), (128, 96))
GREY = cv2.cvtColor(BGR, cv2.COLOR_BGR2GRAY)
STORED = {2: "FLIP_LEFT_RIGHT", 3: "ROTATE_180", 5: "TRANSPOSE", 6: "ROTATE_90", 8: "ROTATE_270"}


@pytest.mark.parametrize("orientation", STORED)
def test_a_phone_photo_comes_out_upright(tmp_path, orientation):
    exif = PIL.Image.Exif()
    exif[0x0112] = orientation
    stored = PIL.Image.fromarray(BGR[..., ::-1]).transpose(PIL.Image.Transpose[STORED[orientation]])
    stored.save(path := tmp_path / "IMG_1.JPG", exif=exif, quality=98, subsampling=0)
    assert np.abs(read_image(path).astype(int) - BGR).mean() < 2


@pytest.mark.parametrize(
    "stored",
    [BGR, cv2.cvtColor(BGR, cv2.COLOR_BGR2BGRA), BGR.astype(np.uint16) * 257],
    ids=["8", "alpha", "16"],
)
def test_colour_pngs_all_read_the_same(tmp_path, stored):
    cv2.imwrite(str(path := tmp_path / "a.png"), stored)
    assert np.array_equal(read_image(path), BGR) and np.array_equal(read_image(path, grey=True), GREY)


@pytest.mark.parametrize("suffix", [".png", ".tif", ".pgm"])
@pytest.mark.parametrize("bits", [8, 10, 12, 16])
def test_deep_grey_images_use_the_whole_range(tmp_path, bits, suffix):
    cv2.imwrite(str(path := tmp_path / f"a{suffix}"), GREY.astype(np.uint16) << (bits - 8))
    assert np.array_equal(read_image(path, grey=True), GREY)
    assert np.array_equal(read_image(path), np.dstack([GREY] * 3))


def test_what_is_transparent_is_not_seen(tmp_path):
    cv2.imwrite(str(path := tmp_path / "a.png"), np.dstack([BGR, np.zeros_like(GREY)]))
    assert not read_image(path).any()


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".bmp", ".tif", ".webp"])
@pytest.mark.parametrize("share", [0, 0.01, 0.6])
def test_an_empty_or_truncated_file_is_refused(tmp_path, suffix, share):
    whole = cv2.imencode(suffix, BGR)[1].tobytes()
    (path := tmp_path / f"a{suffix}").write_bytes(whole[: int(share * len(whole))])
    with pytest.raises(PalmEdgeError, match=r"not an image|cut short"):
        read_image(path)


def test_what_is_no_image_file_is_named(tmp_path):
    (tmp_path / "a.jpg").write_text("a shopping list")
    for name, message in (("a.jpg", "not an image"), ("b.jpg", "does not exist"), ("", "is a folder")):
        with pytest.raises(PalmEdgeError, match=message):
            read_image(tmp_path / name)


@pytest.mark.parametrize("side", [8001, 12000, 60000])
def test_too_many_pixels_are_refused_before_decoding(tmp_path, side, monkeypatch):
    png = bytearray(cv2.imencode(".png", GREY)[1])
    png[16:24] = struct.pack(">II", side, side)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    (path := tmp_path / "a.png").write_bytes(png)
    monkeypatch.setattr(PIL.ImageFile.ImageFile, "load", lambda image: pytest.fail("it was decoded"))
    with pytest.raises(PalmEdgeError, match="64 megapixels"):
        read_image(path)


def test_a_folder_is_listed_in_natural_order_without_its_strays(tmp_path):
    for name in ("10.JPG", "2.png", "\u624b.jpeg", "._2.png", "Thumbs.db", "notes.txt"):
        (tmp_path / name).touch()
    (tmp_path / "old.jpg").mkdir()
    assert [path.name for path in list_images(tmp_path)] == ["2.png", "10.JPG", "\u624b.jpeg"]


@pytest.mark.parametrize("kind", [2, 7], ids=["text", "bytes"])
def test_a_wrong_exif_tag_does_not_spoil_a_turned_photo(tmp_path, kind):
    orientation = struct.pack("<HHII", 0x0112, 3, 1, 6)
    resolution = struct.pack("<HHI4s", 0x011A, kind, 4, b"abc")
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + orientation + resolution + bytes(4)
    PIL.Image.fromarray(np.rot90(GREY)).save(path := tmp_path / "a.jpg", exif=exif, quality=98)
    assert np.abs(read_image(path, grey=True).astype(int) - GREY).mean() < 2


def test_a_stuck_pixel_does_not_darken_a_ten_bit_image(tmp_path):
    deep, expected = GREY.astype(np.uint16) << 2, GREY.copy()
    deep[0, 0], expected[0, 0] = 65535, 255
    cv2.imwrite(str(path := tmp_path / "ir.png"), deep)
    assert np.array_equal(read_image(path, grey=True), expected)


def test_heic_and_avif_come_out_upright(tmp_path):
    """Each is stored red on the left and blue on the right, and marked to be turned clockwise."""
    stored = PIL.Image.new("RGB", (128, 64), "red")
    stored.paste("blue", (64, 0, 128, 64))
    (exif := PIL.Image.Exif())[0x112] = 6
    stored.save(avif := tmp_path / "turned.avif", exif=exif)
    for path in (Path(__file__).with_name("turned.heic"), avif):
        for image in (path, path.read_bytes(), PIL.Image.open(path)):
            upright = load_image(image)
            assert upright.shape == (128, 64, 3)
            assert np.allclose([upright[9, 9], upright[-9, -9]], [(0, 0, 255), (255, 0, 0)], atol=12)
        for length in (40, path.stat().st_size - 60):
            with pytest.raises(PalmEdgeError, match=r"not an image|cut short"):
                load_image(path.read_bytes()[:length])


def test_a_photo_saved_as_both_heic_and_jpeg_counts_once(tmp_path):
    for name in ("a.HEIC", "a.JPG", "b.heic"):
        (tmp_path / name).touch()
    assert [path.name for path in list_images(tmp_path)] == ["a.JPG", "b.heic"]


def test_a_pil_image_is_turned_upright_and_left_as_it_was(tmp_path):
    (exif := PIL.Image.Exif())[0x112] = 6
    PIL.Image.fromarray(GREY).save(path := tmp_path / "turned.jpg", exif=exif)
    with PIL.Image.open(path) as picture:
        assert np.array_equal(load_image(picture), read_image(path)) and picture.size == (128, 96)
        assert picture.getexif()[0x112] == 6


def test_arrays_of_each_kind():
    alpha = np.zeros_like(GREY)
    assert load_image(BGR) is BGR and np.array_equal(load_image(GREY[..., None]), GREY)
    assert np.array_equal(load_image(GREY.astype(np.uint16) << 4), GREY)
    assert np.array_equal(load_image(np.dstack([BGR, alpha])), BGR)
    alpha[:10] = 255
    assert np.array_equal(load_image(np.dstack([BGR, alpha])), BGR * (alpha[..., None] > 0))
    for wrong in (BGR / 255, BGR[:0], BGR[..., :2], BGR[0, 0], BGR[None], np.zeros((1, 40_000), np.uint8)):
        with pytest.raises(PalmEdgeError, match=r"give uint8|pixels a side"):
            load_image(wrong)


def test_a_heic_file_with_damaged_metadata_does_not_end_the_process():
    """One flipped bit in the name of its EXIF block crashes the discontinued pi-heif."""
    damaged = Path(__file__).with_name("turned.heic").read_bytes().replace(b"Exif", b"Exi\xe6", 1)
    assert load_image(damaged).shape == (128, 64, 3)
