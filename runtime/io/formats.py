"""What a file is, by its name or by its first bytes."""

import os

from PIL import Image

PILLOW_FORMATS = ("PNG", "JPEG", "TIFF", "WEBP", "BMP", "GIF", "PPM", "JPEG2000", "AVIF")
HEAD_BYTES = 1024  # A PDF's signature may lie anywhere within so many.
READ_SUFFIXES = {
    *(".png", ".apng", ".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".tif", ".tiff", ".webp", ".bmp", ".gif"),
    *(".pbm", ".pgm", ".ppm", ".pnm", ".jp2", ".j2k", ".heic", ".heif", ".hif", ".avif", ".pdf"),
}
# These may hold a seal and are not read, so they must never be passed over in silence.
UNREAD_SUFFIXES = {
    suffix: kind
    for kind, suffixes in {
        "an OFD document": ".ofd",
        "an Office document": ".doc .docx .docm .xls .xlsx .xlsm .ppt .pptx .odt .ods .odp .odg .rtf .wps .pages",
        "an archive": ".zip .rar .7z .tar .gz .tgz .bz2 .xz",
        "an e-mail": ".eml .msg .mht .mhtml",
        "a document of another format": ".xps .oxps .djvu .djv .ps .eps .caj .xdw .dwg .p7m",
        "an image of another format": ".svg .jxl .jxr .psd .pcx .tga .emf .wmf .jb2 .dng .cr2 .cr3 .nef .arw",
    }.items()
    for suffix in suffixes.split()
}
UNREAD_SIGNATURES = {
    b"PK\x03\x04": "a ZIP archive, or an OFD or Office document",
    b"\xd0\xcf\x11\xe0": "an Office document",
    b"{\\rtf": "an Office document",
    b"Rar!": "an archive",
    b"7z\xbc\xaf": "an archive",
    b"\x1f\x8b": "an archive",
}
HEIF_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")
SYSTEM_FILES = ("thumbs.db", "ehthumbs.db")  # Windows' caches have the signature of an Office document.


def suffix_of(name: str | None) -> str:
    return os.path.splitext(name or "")[1].lower()


def unread_kind(head: bytes, name: str | None) -> str | None:
    """In words, if the file is of a known kind that is not read."""
    by_content = (kind for signature, kind in UNREAD_SIGNATURES.items() if head.startswith(signature))
    return UNREAD_SUFFIXES.get(suffix_of(name)) or next(by_content, None)


def is_heif(head: bytes) -> bool:
    return head[4:8] == b"ftyp" and head[8:12] in HEIF_BRANDS and b"avif" not in head[:64]


def is_pdf(head: bytes) -> bool:
    """An archive that stores a PDF shows the signature too, and its other files would go unread."""
    return b"%PDF-" in head and not unread_kind(head, None) and head[257:262] != b"ustar"


def named_as_document(name: str) -> bool:
    return suffix_of(name) in READ_SUFFIXES or suffix_of(name) in UNREAD_SUFFIXES


def looks_like_document(head: bytes, name: str) -> bool:
    """Whether a file could hold a seal, be it readable or not."""
    if os.path.basename(name).lower() in SYSTEM_FILES:
        return False
    if named_as_document(name) or is_pdf(head) or is_heif(head) or unread_kind(head, name):
        return True
    Image.init()
    # The signatures of BMP and PPM are two letters, with which a text may start too.
    is_text = (
        head.replace(b"\t", b"")
        .replace(b"\r", b"")
        .replace(b"\n", b"")
        .decode(errors="replace")
        .isprintable()
    )
    tests = (Image.OPEN[kind][1] for kind in PILLOW_FORMATS)
    return not is_text and any(test and test(head) for test in tests)
