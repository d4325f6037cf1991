import os
import shutil

import pytest
from filelock import FileLock
from support import run, sheet, template

import runtime.backends.offline  # noqa: F401
from runtime import Recognizer
from runtime.samples import SAMPLES, TEMPLATES


@pytest.fixture(scope="session")
def sample_gallery(tmp_path_factory):
    """The bundled samples, enrolled. Tests that change a gallery take `gallery`."""
    path = tmp_path_factory.mktemp("samples") / "seals.db"
    with Recognizer(path, "cpu") as recognizer:
        for name, file in TEMPLATES.items():
            recognizer.enroll(name, file)
        recognizer.warm_up()
    return path


@pytest.fixture(scope="session")
def recognizer(sample_gallery):
    with Recognizer(sample_gallery, "cpu") as recognizer:
        yield recognizer


@pytest.fixture
def gallery(sample_gallery, tmp_path):
    return shutil.copy(sample_gallery, tmp_path / "seals.db")


def _trained(factory, *command):
    """Once for all of the run's worker processes."""
    root = factory.getbasetemp()
    folder = (root.parent if "PYTEST_XDIST_WORKER" in os.environ else root) / command[0]
    folder.mkdir(exist_ok=True)
    with FileLock(folder / "lock"):
        if not (folder / "bundle" / "manifest.json").exists():
            for arguments, module in (
                ((*command, SAMPLES / "seals", "--run", "run"), "train"),
                (("bundle", "run", "--output", "bundle"), "export"),
            ):
                process = run(*arguments, module=module, cwd=folder)
                assert process.returncode == 0, process.stderr
            shutil.rmtree(folder / "run")
    return folder / "bundle"


@pytest.fixture(scope="session")
def ss_net_bundle(tmp_path_factory):
    """The seal paper's model, after a few steps on the samples."""
    return _trained(tmp_path_factory, "ss-net", "--steps", 6, "--images", 10, "--rate", 1e-4)


@pytest.fixture(scope="session")
def trademark_bundle(tmp_path_factory):
    return _trained(tmp_path_factory, "trademark")


@pytest.fixture(scope="session")
def page():
    """A4 at 150 dpi, with the company seal at 700, 1100."""
    return sheet((template("chinese-company"), 700, 1100))
