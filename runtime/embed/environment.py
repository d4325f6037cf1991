"""Copies this Python, and the packages that identifying needs, into a folder that can move."""

import marshal
import re
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Iterable
from importlib.machinery import SourceFileLoader
from importlib.metadata import distribution
from importlib.util import MAGIC_NUMBER, cache_from_source
from pathlib import Path
from typing import NamedTuple

import runtime

# Not INSTSONAME, which names the static library where, as in Conda, the interpreter links to that one.
LIBPYTHON = Path("{}/libpython{}.so.1.0".format(*sysconfig.get_config_vars("LIBDIR", "LDVERSION")))
DISTRIBUTIONS = (
    "cffi",
    "llvmlite",
    "numba",
    "numpy",
    "onnxruntime",
    "opencv-python-headless",
    "pi-heif",
    "pillow",
    "pypdf",
    "pypdfium2",
)
# Each is matched at the start of a path within its folder.
UNUSED_IN_STDLIB = re.compile(
    r"(site-packages|dist-packages|config-|test/|idlelib|tkinter|turtle|ensurepip|pydoc_data|curses|dbm|venv)"
    r"|lib-dynload/(_tkinter|_curses|readline|_g?dbm|_ssl|_test|_xx|xx)"
)
UNUSED_IN_PACKAGES = re.compile(
    r"\.\./|cffi/|cv2/data/.*xml|numba/np/ufunc/(tbb|omp)pool|numpy/f2py|.*/tests/|.*\.(pyi|pxd|a|h)$"
    r"|onnxruntime/(transformers|tools|quantization|datasets|capi/libonnxruntime\.so)"
)
UNUSED_IN_RUNTIME = re.compile(r"serve/|cli/|imaging/compiled/")
C_LIBRARY = re.compile(r"(libc|libm|libdl|librt|libpthread|libutil|libpython[\d.]+)\.so|ld-linux")
UNCHECKED = (1).to_bytes(4, "little") + bytes(8)  # PEP 552: the .pyc holds, whatever a copy does to times.


class Libraries(NamedTuple):
    """Those that were copied too, by name, with where each came from."""

    own: dict[str, Path]  # Python's
    system: dict[str, Path]


def _copy(root: Path, files: list[Path], unused: re.Pattern[str], folder: Path) -> None:
    for file in files:
        source, target = root / file, folder / file
        if unused.match(file.as_posix()) or "__pycache__" in file.parts or not source.is_file():
            continue
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, target)
        if file.suffix == ".py":
            code = SourceFileLoader(file.stem, str(source)).get_code(file.stem)
            compiled = (
                target.parent / "__pycache__" / Path(cache_from_source(file.name, optimization="")).name
            )
            compiled.parent.mkdir(exist_ok=True)
            compiled.write_bytes(MAGIC_NUMBER + UNCHECKED + marshal.dumps(code))


def _copy_tree(root: Path, unused: re.Pattern[str], folder: Path) -> None:
    tops = [top for top in root.iterdir() if not unused.match(f"{top.name}/")]
    files = [file.relative_to(root) for top in tops for file in (top, *top.rglob("*"))]
    _copy(root, files, unused, folder)


def _needed(binaries: Iterable[Path]) -> dict[str, Path]:
    needs = subprocess.run(["ldd", *binaries], capture_output=True, text=True).stdout
    found = sorted(re.findall(r"(\S+) => (/.*) \(0x", needs))
    return {name: Path(path).resolve() for name, path in found if not C_LIBRARY.match(name)}


def copy_environment(home: Path) -> Libraries:
    stdlib = Path(sysconfig.get_path("stdlib", vars={"installed_base": sys.base_prefix}))
    _copy_tree(stdlib, UNUSED_IN_STDLIB, home / "stdlib")
    _copy_tree(Path(runtime.__file__).parent, UNUSED_IN_RUNTIME, home / "packages" / "runtime")
    for package in map(distribution, DISTRIBUTIONS):
        files = [Path(file) for file in package.files or ()]
        _copy(Path(str(package.locate_file(""))), files, UNUSED_IN_PACKAGES, home / "packages")
    libpython = shutil.copy(LIBPYTHON, home)
    modules = list(home.glob("stdlib/lib-dynload/*.so"))
    subprocess.run(["strip", "--strip-debug", libpython, *modules], check=True)

    # Conda's Python brings its own libraries, which its modules look for two folders up.
    prefix = Path(sys.base_prefix, "lib").resolve()
    needs = _needed(stdlib / "lib-dynload" / module.name for module in modules)
    own = {name: path for name, path in needs.items() if path.parent == prefix}
    for name, path in own.items():
        shutil.copy(path, home / name)
    binaries = [path for path in home.glob("packages/**/*.so*") if path.suffix not in (".py", ".pyc")]
    # The packages come last: they do not find Python's own copy of a library.
    needs = _needed([Path(libpython), *modules]) | _needed(binaries)
    system = {name: path for name, path in needs.items() if not path.is_relative_to(home)}
    (home / "system").mkdir()
    for name, path in system.items():
        shutil.copy(path, home / "system" / name)
    return Libraries(own, system)
