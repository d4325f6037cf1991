"""Build libsealmatch for this Python environment, with its header and an example host."""

import argparse
import shutil
import sys
import sysconfig
import tempfile
from pathlib import Path

import cffi

HERE = Path(__file__).parent
# Naming this interpreter makes the embedded one find its environment, a virtual one included.
PROLOGUE = """
#include "sealmatch.h"
extern void Py_SetProgramName(const wchar_t *);
__attribute__((constructor)) static void choose_environment(void) {{
    static const wchar_t interpreter[] = {{{codes}, 0}};
    if (!Py_IsInitialized()) Py_SetProgramName(interpreter);
}}
"""
START = """
from _sealmatch import ffi
from runtime.embed.exports import export
export(ffi)
"""


def main() -> None:
    parser = argparse.ArgumentParser("python -m runtime.embed", description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    if not sysconfig.get_config_var("Py_ENABLE_SHARED"):
        parser.error("embedding needs a Python that was built with a shared libpython")
    libraries = sysconfig.get_config_var("LIBDIR")
    builder = cffi.FFI()
    builder.embedding_api(
        (HERE / "sealmatch.h").read_text().split("/* BEGIN API */")[1].split("/* END API */")[0]
    )
    builder.set_source(
        "_sealmatch",
        PROLOGUE.format(codes=", ".join(str(ord(character)) for character in sys.executable)),
        include_dirs=[str(HERE)],
        library_dirs=[libraries],
        runtime_library_dirs=[libraries],
    )
    builder.embedding_init_code(START)
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        for path in (
            builder.compile(scratch, target="libsealmatch.*"),
            HERE / "sealmatch.h",
            HERE / "example.c",
        ):
            print(shutil.copy(path, folder))


main()
