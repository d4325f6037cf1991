"""The SDK's list of third-party software, with the text of each licence."""

import platform
import re
import shutil
import subprocess
from collections.abc import Iterator
from importlib.metadata import distribution
from pathlib import Path
from typing import NamedTuple

from runtime.embed.environment import DISTRIBUTIONS

NOTICE = re.compile(r"licen[sc]e|copying|notice", re.IGNORECASE)
PREFACE = """\
The software in this SDK, with the files that hold each licence. Some packages bundle libraries under other
licences, which their files state: among them FFmpeg in OpenCV, and libheif and libde265 in pi-heif, under the LGPL.
"""


class Component(NamedTuple):
    name: str
    license: str
    texts: list[Path]


def _packages(home: Path) -> Iterator[Component]:
    for package in map(distribution, DISTRIBUTIONS):
        stated = package.metadata.get_all("License-Expression") or package.metadata.get_all("License") or [""]
        files = [home / "packages" / str(file) for file in package.files or () if NOTICE.search(str(file))]
        texts = [file for file in files if file.is_file()]
        yield Component(f"{package.name} {package.version}", stated[0].partition("\n")[0], texts)


def _system_library(home: Path, name: str, source: Path) -> Component:
    """Only Debian's family keeps a package's licence where it can be found."""
    if shutil.which("dpkg"):
        search = ["dpkg", "--search", f"*/{source.resolve().name}"]
        owner = subprocess.run(search, capture_output=True, text=True).stdout.partition(":")[0]
        if (text := Path("/usr/share/doc", owner, "copyright")).is_file():
            return Component(name, "", [Path(shutil.copy(text, home / "system" / f"{name}.copyright"))])
    return Component(name, f"add its licence before you distribute this; it was copied from {source}", [])


def write_licenses(path: Path, home: Path, system: dict[str, Path]) -> None:
    python = Component(f"Python {platform.python_version()}", "PSF-2.0", list(home.glob("stdlib/LICENSE*")))
    libraries = [_system_library(home, name, source) for name, source in system.items()]
    lines = [PREFACE]
    for one in (python, *_packages(home), *libraries):
        lines.append(f"{one.name}: {one.license}" if one.license else one.name)
        lines += [f"    {text.relative_to(path.parent)}" for text in one.texts]
    path.write_text("\n".join(lines) + "\n")
