"""A user's own crops, laid out as for `sealmatch enroll`."""

import numpy as np
from tqdm import tqdm

from runtime.errors import InputError
from runtime.gallery.store import clean_name
from runtime.io.files import labelled_files
from runtime.io.read import read_pages


def read_crops(folder: str) -> dict[str, list[np.ndarray]]:
    seals: dict[str, list[np.ndarray]] = {}
    for name, files in tqdm(labelled_files([folder]).items(), "reading", delay=1):
        for file in files:
            for page in read_pages(file):
                if isinstance(page, InputError):
                    raise InputError(f"{file}: {page}")
                seals.setdefault(clean_name(name), []).append(page.cut(page.box))
    if len(seals) < 2:
        raise InputError(f"{folder}: training needs impressions of two or more seals")
    return seals
