"""Build an SDK that stands alone: libsealmatch, its header, an example host, and its own Python."""

import argparse
import json
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path

import cffi

from runtime.embed.environment import LIBPYTHON, copy_environment
from runtime.embed.licenses import write_licenses
from runtime.imaging.kernel_cache import portable_targets
from runtime.imaging.precompile import precompile

HERE = Path(__file__).parent
HOME = "sealmatch-python"
START = """
import gc
gc.disable()  # Numba's imports make very many objects, and sweeping them slows the start.
try:
    from _sealmatch import ffi
    from runtime.embed.exports import export
finally:
    gc.enable()
export(ffi)
"""


def build_library(folder: Path, system_libraries: Iterable[str]) -> None:
    libpython = LIBPYTHON.name
    texts = {"VERSION": version("sealmatch"), "HOME": HOME, "LIBPYTHON": libpython}
    definitions = {name: json.dumps(text) for name, text in texts.items()}
    definitions["SYSTEM_LIBRARIES"] = ", ".join(map(json.dumps, system_libraries))
    prologue = "".join(f"#define {name} {value}\n" for name, value in definitions.items())
    builder = cffi.FFI()
    api = (HERE / "sealmatch.h").read_text().split("/* BEGIN API */")[1].split("/* END API */")[0]
    builder.embedding_api(api)
    builder.set_source("_sealmatch", prologue + (HERE / "start.c").read_text())
    builder.embedding_init_code(START)
    with tempfile.TemporaryDirectory() as scratch:
        builder.emit_c_code(source := f"{scratch}/sealmatch.c")
        includes = [f"-I{HERE}", *(f"-I{sysconfig.get_path(kind)}" for kind in ("include", "platinclude"))]
        flags = ["-O2", "-shared", "-fPIC", "-pthread", "-DPy_InitializeEx=start_python", "-Wl,-Bsymbolic"]
        links = [str(folder / HOME / libpython), "-ldl", f"-Wl,-rpath,$ORIGIN/{HOME}"]
        subprocess.run(
            ["cc", *flags, *includes, source, *links, "-o", folder / "libsealmatch.so"], check=True
        )


def main() -> None:
    parser = argparse.ArgumentParser("python -m runtime.embed", description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument(
        "--this-cpu",
        action="store_true",
        help="quicker, but any other kind of CPU compiles at its first start",
    )
    options = parser.parse_args()
    if sys.platform != "linux" or not LIBPYTHON.exists() or not shutil.which("cc"):
        parser.error("the SDK needs Linux, a C compiler, and a Python that has a shared libpython")
    folder = options.folder.resolve()
    home = folder / HOME
    shutil.rmtree(home, ignore_errors=True)
    libraries = copy_environment(home)
    precompile(
        home / "packages/runtime/imaging/compiled", [None, *([] if options.this_cpu else portable_targets())]
    )
    build_library(folder, libraries.system)
    for name in ("sealmatch.h", "example.c"):
        shutil.copy(HERE / name, folder)
    write_licenses(folder / "THIRD-PARTY.txt", home, libraries.own | libraries.system)
    size = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
    print(f"{options.folder}: {size / 1e6:.0f} MB")


main()
