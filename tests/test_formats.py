"""A file as people really save it gives the answer of a clean PNG, or an error that names the cause."""

import io
import random
import struct
import zlib
from pathlib import Path

import numpy as np
import pypdfium2 as pdfium
import pytest
from PIL import Image
from support import template, verdicts

from runtime import InputError

NAME = "chinese-company"


def saved(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def transparent(image):
    """Black everywhere, with the ink only in the alpha channel."""
    black = Image.new("RGBA", image.size)
    black.putalpha(image.convert("L").point(lambda level: 255 - level))
    return black


def sideways(image, kind):
    exif = Image.Exif()
    exif[0x0112] = 6
    return saved(image.transpose(Image.Transpose.ROTATE_90), kind, exif=exif)


def one_bit(image):
    return image.convert("L").point(lambda level: 255 * (level > 180)).convert("1")


VARIANTS = {
    "transparent": lambda image: saved(transparent(image), "PNG"),
    "gray with alpha": lambda image: saved(transparent(image).convert("LA"), "PNG"),
    "palette": lambda image: saved(image.quantize(64), "PNG"),
    "transparent palette": lambda image: saved(transparent(image).quantize(32), "PNG"),
    "16-bit PNG": lambda image: saved(
        Image.fromarray(np.asarray(image.convert("L"), np.uint16) * 257), "PNG"
    ),
    "12 bits in a TIFF": lambda image: saved(
        Image.fromarray(np.asarray(image.convert("L"), np.uint16) * 16), "TIFF"
    ),
    "gray JPEG": lambda image: saved(image.convert("L"), "JPEG"),
    "progressive JPEG": lambda image: saved(image, "JPEG", progressive=True),
    "CMYK JPEG": lambda image: saved(image.convert("CMYK"), "JPEG"),
    "CMYK TIFF": lambda image: saved(image.convert("CMYK"), "TIFF"),
    **{
        f"EXIF-rotated {kind}": lambda image, kind=kind: sideways(image, kind)
        for kind in ("JPEG", "PNG", "TIFF", "WEBP")
    },
    **{kind: lambda image, kind=kind: saved(image, kind) for kind in ("WEBP", "BMP", "GIF", "PPM")},
    "G4 TIFF": lambda image: saved(one_bit(image), "TIFF", compression="group4"),
    "fax": lambda image: saved(
        one_bit(image.resize((image.width, image.height * 196 // 408))),
        "TIFF",
        compression="group3",
        dpi=(204, 98),
    ),
    "scanned PDF": lambda image: saved(image, "PDF", resolution=150),
    "1-bit PDF": lambda image: saved(one_bit(image), "PDF", resolution=150),
    "PDF at 72 dpi": lambda image: saved(image, "PDF"),
}


@pytest.mark.parametrize("whole_page", [False, True], ids=["crop", "page"])
@pytest.mark.parametrize("variant", VARIANTS)
def test_same_answer_as_a_clean_png(recognizer, page, variant, whole_page):
    image = Image.fromarray((page if whole_page else template(NAME))[..., ::-1])
    (clean,), (seal,) = (
        recognizer.identify(data) for data in (saved(image, "PNG"), VARIANTS[variant](image))
    )
    assert seal.name == clean.name == NAME
    assert seal.angle == pytest.approx(clean.angle, abs=1)
    assert seal.box == pytest.approx(clean.box, abs=15)


def test_the_content_decides_and_not_the_name(recognizer, tmp_path):
    path = tmp_path / "印章 ü.PDF"
    path.write_bytes(saved(Image.fromarray(template(NAME)), "PNG"))
    assert recognizer.identify(path)[0].name == NAME


def several(images, kind, **options):
    return saved(images[0], kind, save_all=True, append_images=images[1:], **options)


@pytest.mark.parametrize("kind", ["TIFF", "PDF"])
def test_every_page_is_read_whatever_its_pixel_format(recognizer, page, kind):
    image = Image.fromarray(page[..., ::-1]).crop((0, 700, 1240, 1754))
    images = [image, Image.new("L", image.size, 255), one_bit(image), image.convert("L")] * 3
    (result,) = recognizer.identify_many([several(images, kind, resolution=150)])
    assert (result.error, result.pages) == (None, 12)
    assert [(seal.page, seal.name) for seal in result.seals] == [
        (n, NAME) for n in range(1, 13) if n % 4 != 2
    ]


def pdf_with_annotation(image, entries, catalogue=b""):
    jpeg = saved(image, "JPEG")
    drawing = b"120 0 0 120 0 0 cm /Seal Do"
    objects = [
        b"<< /Type /Catalog /Pages 2 0 R %s >>" % catalogue,
        b"<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
        b"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 595 842] /Annots [4 0 R] >>",
        b"<< /Type /Annot %s /F 4 /P 3 0 R /Rect [300 200 420 320] /AP << /N 5 0 R >> >>" % entries,
        b"<< /Subtype /Form /BBox [0 0 120 120] /Resources << /XObject << /Seal 6 0 R >> >> /Length %d >>"
        b"\nstream\n%s\nendstream" % (len(drawing), drawing),
        b"<< /Subtype /Image /Width %d /Height %d /ColorSpace /DeviceRGB /BitsPerComponent 8 /Filter /DCTDecode"
        b" /Length %d >>\nstream\n%s\nendstream" % (*image.size, len(jpeg), jpeg),
    ]
    body = b"".join(b"%d 0 obj\n%s\nendobj\n" % pair for pair in enumerate(objects, 1))
    return b"%PDF-1.7\n" + body + b"trailer << /Root 1 0 R >>\n%%EOF"


@pytest.mark.parametrize(
    "parts",
    [
        [b"/Subtype /Stamp"],
        [b"/Subtype /Widget /FT /Sig /T (seal)", b"/AcroForm << /Fields [4 0 R] /SigFlags 3 >>"],
    ],
)
def test_a_seal_in_an_annotation_or_a_signature_field_is_found(recognizer, parts):
    pdf = pdf_with_annotation(Image.fromarray(template(NAME)[..., ::-1]), *parts)
    assert verdicts(recognizer.identify(pdf)) == [("match", NAME)]


def test_an_encrypted_pdf_says_so(recognizer):
    with pytest.raises(InputError, match="encrypted"):
        recognizer.identify(Path(__file__).parent / "data" / "encrypted.pdf")


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "TIFF", "WEBP", "BMP", "GIF", "PDF"])
@pytest.mark.parametrize("kept", [0.02, 0.6, 0.9])
def test_a_cut_off_file_is_an_error(recognizer, kind, kept):
    data = saved(Image.fromarray(template(NAME)), kind)
    with pytest.raises(InputError, match="damaged"):
        recognizer.identify(data[: int(len(data) * kept)])


@pytest.mark.parametrize("kind", ["TIFF", "PDF"])
def test_one_bad_page_is_named_and_does_not_stop_the_others(recognizer, kind):
    data = bytearray(several([Image.fromarray(template(NAME))] * 3, kind, compression="jpeg"))
    starts = [place for place in range(len(data)) if data[place : place + 2] == b"\xff\xc0"]
    middle = starts[len(starts) // 2]
    data[middle : middle + 600] = bytes(600)
    (result,) = recognizer.identify_many([bytes(data)], claim=NAME)
    assert [(seal.page, seal.name) for seal in result.seals] == [(1, NAME), (3, NAME)]
    assert result.error.startswith("page 2:") and result.verified is False
    with pytest.raises(InputError, match="page 2"):
        recognizer.identify(bytes(data))


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [9_300, 10_000, 60_000])
def test_too_many_pixels_are_refused_from_the_header(recognizer, side):
    data = bytearray(saved(Image.new("L", (9, 9)), "PNG"))
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    with pytest.raises(InputError, match="limit"):
        recognizer.identify(bytes(data))


def test_too_many_pages_are_refused(recognizer):
    file = io.BytesIO()
    with pdfium.PdfDocument.new() as document:
        for _ in range(10_001):
            document.new_page(595, 842).close()
        document.save(file)
    with pytest.raises(InputError, match="10,000 pages"):
        recognizer.identify(file.getvalue())


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", ["PNG", "JPEG", "TIFF", "WEBP", "BMP", "GIF", "PDF"])
def test_random_damage_gives_a_result_or_an_error_and_never_another_name(recognizer, kind):
    draw, whole = random.Random(kind), saved(Image.fromarray(template(NAME)), kind)
    for _ in range(25):
        data = bytearray(whole)
        for _ in range(3):
            data[draw.randrange(draw.choice([200, len(data)]))] = draw.randrange(256)
        (result,) = recognizer.identify_many([bytes(data)])
        assert (result.error or result.pages) and {seal.name for seal in result.seals} <= {NAME, None}
