"""A file as people really save it gives the answer of a clean PNG, or an error that names the cause."""

import io
import random
import struct
import zipfile
import zlib
from pathlib import Path

import cv2
import numpy as np
import pypdfium2 as pdfium
import pytest
from PIL import Image
from support import scan, template, verdicts

from runtime import Frame, InputError
from runtime.io.files import find_files, skipped_line
from runtime.io.read import read_pages

NAME = "chinese-company"
DATA = Path(__file__).parent / "data"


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
    "AVIF": lambda image: saved(image, "AVIF", speed=10),
    **{
        f"damaged EXIF in a {kind}": lambda image, kind=kind: saved(
            image, kind, exif=b"Exif\0\0XX*\0\xff\xff"
        )
        for kind in ("JPEG", "PNG", "WEBP")
    },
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


def rgb(pixels):
    return Image.fromarray(pixels[..., ::-1])


@pytest.mark.parametrize("kind", ["GIF", "WEBP", "PNG", "AVIF", "TIFF"])
def test_a_forgery_in_a_later_frame_fails_verification(recognizer, kind):
    frames = [rgb(one).resize((320, 320)) for one in (template(NAME), scan("forged"))]
    result = recognizer.verify(
        NAME, several(frames, kind, quality=95, speed=10) if kind != "TIFF" else several(frames, kind)
    )
    assert [(seal.page, seal.decision) for seal in result.seals] == [(1, "match"), (2, "review")]
    assert not result


def test_a_phones_heic(recognizer):
    first, flooded = recognizer.identify(DATA / "phone.heic")
    assert (first.name, flooded.candidates[0].name) == (NAME, "office-stamp")


def test_a_tiff_that_starts_with_its_thumbnail(recognizer, page):
    full = rgb(page)
    full.encoderinfo = {"tiffinfo": {254: 0}}
    (result,) = recognizer.identify_many([several([full.reduce(12), full], "TIFF", tiffinfo={254: 1})])
    assert (result.pages, verdicts(result.seals)) == (1, [("match", NAME)])


@pytest.mark.parametrize("kind", ["TIFF", "PDF", "GIF"])
def test_reading_from_a_later_page(kind):
    data = several([Image.new("L", (70, 70), 20 * n) for n in range(11)], kind)
    assert [(one.number, round(one.pixels.mean() / 20)) for one in read_pages(data, 2)] == [
        (n + 1, n) for n in range(1, 11)
    ]
    assert list(read_pages(data, 12)) == []


@pytest.mark.parametrize("bottom_up", [False, True])
@pytest.mark.parametrize("kind", ["gray", "rgb", "bgr", "bgra", "black1", "white1"])
def test_a_frame_of_any_format_with_padded_rows(kind, bottom_up):
    colours = np.random.default_rng(0).integers(0, 256, (20, 27, 3), np.uint8)
    white = colours[..., 0] > 127
    rows, expected = {
        "gray": (colours[..., 0], colours[..., 0]),
        "rgb": (colours[..., ::-1], colours),
        "bgr": (colours, colours),
        "bgra": (np.dstack([colours, np.zeros_like(white)]), colours),
        "black1": (np.packbits(~white, axis=1), white * 255),
        "white1": (np.packbits(white, axis=1), white * 255),
    }[kind]
    rows = np.pad(rows.reshape(20, -1), ((0, 0), (0, 3)))[:: -1 if bottom_up else 1]
    (page,) = read_pages(Frame(rows.tobytes(), 27, 20, kind, rows.shape[1], bottom_up=bottom_up))
    assert np.array_equal(page.cut(page.box), expected)


def test_a_frames_oblong_pixels_are_made_square():
    (page,) = read_pages(Frame(bytes(600), 30, 20, dpi=200, dpi_down=100))
    assert (page.pixels.shape, page.dpi) == ((40, 30), 200)


def stream(data, entries=b""):
    return b"<< %s /Length %d >>\nstream\n%s\nendstream" % (entries, len(data), data)


def pdf_image(image, deflated=False, kept=1):
    data = zlib.compress(image.tobytes()) if deflated else saved(image, "JPEG", quality=90)
    entries = b"/Subtype /Image /Width %d /Height %d /ColorSpace /DeviceRGB /BitsPerComponent 8 /Filter /%s"
    return stream(
        data[: int(kept * len(data))], entries % (*image.size, b"FlateDecode" if deflated else b"DCTDecode")
    )


def pdf(*objects, page=b"", catalogue=b""):
    """One A4 page. `objects` are numbered from 4."""
    objects = (
        b"<< /Type /Catalog /Pages 2 0 R %s >>" % catalogue,
        b"<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
        b"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 595 842] %s >>" % page,
        *objects,
    )
    body, table = b"%PDF-1.7\n", b"xref\n0 %d\n0000000000 65535 f \n" % (len(objects) + 1)
    for numbered in enumerate(objects, 1):
        table += b"%010d 00000 n \n" % len(body)
        body += b"%d 0 obj\n%s\nendobj\n" % numbered
    return (
        body
        + table
        + b"trailer << /Root 1 0 R /Size %d >>\nstartxref\n%d\n%%%%EOF" % (len(objects) + 1, len(body))
    )


FULL_PAGE = b"595 0 0 842 0 0 cm /Scan Do"


def scanned_pdf(image, contents=None):
    return pdf(
        contents or stream(FULL_PAGE),
        image,
        page=b"/Contents 4 0 R /Resources << /XObject << /Scan 5 0 R >> >>",
    )


def pdf_with_annotation(image, entries=b"/Subtype /Stamp", catalogue=b"", backdrop=None):
    return pdf(
        b"<< /Type /Annot %s /F 4 /P 3 0 R /Rect [300 200 420 320] /AP << /N 5 0 R >> >>" % entries,
        stream(
            b"120 0 0 120 0 0 cm /Seal Do",
            b"/Subtype /Form /BBox [0 0 120 120] /Resources << /XObject << /Seal 6 0 R >> >>",
        ),
        image,
        stream(FULL_PAGE if backdrop else b""),
        pdf_image(Image.new("RGB", backdrop or (1, 1), "white")),
        page=b"/Annots [4 0 R] /Contents 7 0 R /Resources << /XObject << /Scan 8 0 R >> >>",
        catalogue=catalogue,
    )


@pytest.mark.parametrize(
    "options",
    [
        {},
        {
            "entries": b"/Subtype /Widget /FT /Sig /T (seal)",
            "catalogue": b"/AcroForm << /Fields [4 0 R] /SigFlags 3 >>",
        },
        {"entries": b"/Subtype /Widget /FT /Sig /T (seal)"},
        {"backdrop": (1, 1)},
        {"backdrop": (298, 422)},
    ],
)
def test_a_seal_in_an_annotation_or_a_signature_field_is_found(recognizer, options):
    data = pdf_with_annotation(pdf_image(rgb(template(NAME))), **options)
    assert verdicts(recognizer.identify(data)) == [("match", NAME)]


def test_a_coarse_image_is_drawn_as_finely_as_its_mask(recognizer):
    assert {seal.name for seal in recognizer.identify(DATA / "masked-image.pdf")} >= {NAME, "office-stamp"}


@pytest.mark.parametrize(
    ("contents", "entries"),
    [
        (FULL_PAGE, b""),
        (FULL_PAGE, b"/Decode [1 0 1 0 1 0]"),
        (FULL_PAGE, b"/Mask [0 255 0 200 0 200]"),
        (b"0 0 300 842 re W n " + FULL_PAGE, b""),
        (b"-595 0 0 842 595 0 cm /Scan Do", b""),
        (b"q " + FULL_PAGE + b" Q 1 g 0 0 595 400 re f", b""),
    ],
)
def test_a_scanned_page_is_read_as_a_viewer_shows_it(page, contents, entries):
    data = scanned_pdf(pdf_image(rgb(page)).replace(b"<<", b"<< " + entries, 1), stream(contents))
    (read,) = read_pages(data)
    with pdfium.PdfDocument(data) as document:
        shown = document[0].render(0.5).to_numpy()
    seen = cv2.resize(read.pixels, shown.shape[1::-1], interpolation=cv2.INTER_AREA)
    assert cv2.absdiff(cv2.blur(seen, (15, 15)), cv2.blur(shown, (15, 15))).max() < 25


def test_a_scan_keeps_its_pixels_unless_it_is_drawn_through_a_form(page):
    (scanned,) = read_pages(scanned_pdf(pdf_image(rgb(page))))
    assert scanned.pixels.shape == pytest.approx(page.shape, abs=1) and round(scanned.dpi) == 150
    form = stream(
        FULL_PAGE, b"/Subtype /Form /BBox [0 0 595 842] /Resources << /XObject << /Scan 6 0 R >> >>"
    )
    (reduced,) = read_pages(
        pdf(
            stream(b"0.4 0 0 0.4 0 0 cm /Form Do"),
            form,
            pdf_image(rgb(page)),
            page=b"/Contents 4 0 R /Resources << /XObject << /Form 5 0 R >> >>",
        )
    )
    assert (len(reduced.pixels), reduced.dpi) == (3509, None)


DAMAGED = {
    "a cut-off JPEG": lambda image: scanned_pdf(pdf_image(image, kept=0.4)),
    "a cut-off deflated image": lambda image: scanned_pdf(pdf_image(image, deflated=True, kept=0.4)),
    "a cut-off stamp": lambda image: pdf_with_annotation(pdf_image(image, kept=0.4)),
    "a missing image": lambda image: scanned_pdf(b"null"),
    "lost instructions": lambda image: scanned_pdf(
        pdf_image(image), stream(b"x\x9c\xff\xff\xff", b"/Filter /FlateDecode")
    ),
}


@pytest.mark.parametrize("damage", DAMAGED)
def test_damage_inside_a_page_is_its_error(recognizer, damage):
    with pytest.raises(InputError, match=r"page 1: .*damaged"):
        recognizer.identify(DAMAGED[damage](rgb(template(NAME))))


@pytest.mark.parametrize("contents", [b"", b"/Contents 4 0 R", b"/Contents [4 0 R]"])
def test_a_blank_page_is_not_damaged(contents):
    (page,) = read_pages(pdf(stream(zlib.compress(b"q Q"), b"/Filter /FlateDecode"), page=contents))
    assert page.pixels.min() == 255


def with_attachment(name, data, pinned=False):
    return pdf(
        b"<< /Type /Filespec /F (%s) /EF << /F 5 0 R >> >>" % name,
        stream(data),
        page=b"/Annots [<< /Subtype /FileAttachment /F 2 /Rect [9 9 19 19] /FS 4 0 R >>]" * pinned,
        catalogue=b"/Names << /EmbeddedFiles << /Names [(a) 4 0 R] >> >>" * (not pinned),
    )


def zipped(name, data):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(name, data)
    return file.getvalue()


@pytest.mark.parametrize("pinned", [False, True])
def test_attached_files_are_read_or_named(recognizer, pinned):
    scanned = saved(rgb(template(NAME)), "PDF")
    read, named, data_only = recognizer.identify_many(
        with_attachment(*attached, pinned)
        for attached in (
            (b"scan.pdf", scanned),
            (b"a.ofd", zipped("a.pdf", scanned)),
            (b"a.xml", b"<invoice/>"),
        )
    )
    assert (read.error, [(seal.page, seal.name) for seal in read.seals]) == (None, [(2, NAME)])
    assert "attached file 'a.ofd': this is an OFD document" in named.error
    assert (data_only.error, data_only.pages) == (None, 1)


def test_attachments_within_attachments_end(recognizer):
    data = pdf()
    for _ in range(5):
        data = with_attachment(b"a.pdf", data)
    with pytest.raises(InputError, match="attachments deep"):
        recognizer.identify(data)


def test_nothing_in_a_folder_is_passed_over_in_silence(recognizer, tmp_path):
    png = saved(rgb(template(NAME)), "PNG")
    files = {
        "a.001": png,
        "b": png,
        "c.docx": b"?",
        "d.bin": zipped("a.png", png),
        "e.txt": b"BMW",
        "f.csv": b"P1 a",
        ".g.png": png,
    }
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    skipped = []
    a, b, c, d = recognizer.identify_many(find_files([str(tmp_path)], skipped))
    assert verdicts(a.seals) == verdicts(b.seals) == [("match", NAME)]
    assert "an Office document" in c.error and "a ZIP archive" in d.error
    assert skipped_line(sorted(skipped)) == "skipped 3 other files (1 hidden, 1 .txt, 1 .csv)"


def test_an_encrypted_pdf_says_so(recognizer):
    with pytest.raises(InputError, match="encrypted"):
        recognizer.identify(DATA / "encrypted.pdf")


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


def test_a_path_with_a_nul_is_that_files_error(recognizer):
    bad, good = recognizer.identify_many(["a\0b", scan(NAME)])
    assert "NUL" in bad.error and verdicts(good.seals) == [("match", NAME)]
