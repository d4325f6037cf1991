import shutil

import pytest
from support import sheet, template

from runtime import Recognizer
from runtime.samples import enroll_samples


@pytest.fixture(scope="session")
def sample_gallery(tmp_path_factory):
    """The bundled samples, enrolled. Tests that change a gallery take `gallery`."""
    path = tmp_path_factory.mktemp("samples") / "seals.db"
    with Recognizer(path, "cpu") as recognizer:
        enroll_samples(recognizer)
        recognizer.warm_up()
    return path


@pytest.fixture(scope="session")
def recognizer(sample_gallery):
    with Recognizer(sample_gallery, "cpu") as recognizer:
        yield recognizer


@pytest.fixture
def gallery(sample_gallery, tmp_path):
    return shutil.copy(sample_gallery, tmp_path / "seals.db")


@pytest.fixture(scope="session")
def page():
    """A4 at 150 dpi, with the company seal at 700, 1100."""
    return sheet((template("chinese-company"), 700, 1100))
