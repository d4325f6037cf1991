"""Who may do what: the roles, and the files that hold their keys."""

import hmac
import os
import secrets
from collections.abc import Mapping
from contextlib import suppress
from enum import IntEnum
from pathlib import Path

from starlette.exceptions import HTTPException

from runtime.errors import InputError

SHORTEST_KEY = 16


class Role(IntEnum):
    """Each may do all that the ones before it may."""

    NOBODY = 0
    CLIENT = 1  # identifies and verifies
    REVIEWER = 2  # also sees evidence
    ADMIN = 3  # also reads and changes the gallery


def load_key(path: Path) -> str:
    """The key in a file, which is created for its owner alone if it is not there."""
    if not path.exists():
        with (
            suppress(FileExistsError),
            open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file,
        ):
            file.write(secrets.token_urlsafe(32) + "\n")
    key = path.read_text("utf-8-sig", "replace").strip()
    if len(key) < SHORTEST_KEY or not (key.isascii() and key.isprintable()):
        raise InputError(f"{path}: a key is one line of {SHORTEST_KEY} or more ASCII characters")
    return key


def role_of(authorization: str, keys: Mapping[Role, str]) -> Role:
    scheme, _, token = authorization.partition(" ")
    offered = token.strip().encode() if scheme.lower() == "bearer" else b""
    held = [role for role, key in keys.items() if hmac.compare_digest(offered, key.encode())]
    return max(held, default=Role.NOBODY)


def needs_key(least: Role, who: str = "this") -> HTTPException:
    which = {Role.CLIENT: "a key", Role.REVIEWER: "the reviewer key or the admin key"}.get(
        least, "the admin key"
    )
    return HTTPException(
        401, f"{who} needs {which}, as 'Authorization: Bearer KEY'", {"WWW-Authenticate": "Bearer"}
    )
