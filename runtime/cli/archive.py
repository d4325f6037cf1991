"""The identify job on Ray Data, for archives that outgrow one machine."""

import json
import logging
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import ray

from runtime.detect.crops import Mode
from runtime.errors import InputError
from runtime.recognizer import Recognizer

FILES_PER_TASK = 16


class _Worker:
    def __init__(self, gallery: str, mode: Mode, folder: str, settings: dict[str, Any]) -> None:
        self._recognizer, self._mode, self._folder = Recognizer(gallery, **settings), mode, folder

    def __call__(self, batch: dict[str, np.ndarray]) -> dict[str, list[str]]:
        files = [json.loads(file) for file in batch["item"]]
        results = self._recognizer.identify_many(
            [os.path.join(self._folder, file) for file in files], mode=self._mode
        )
        return {
            "line": [
                json.dumps(result.to_dict() | {"file": file})
                for file, result in zip(files, results, strict=True)
            ]
        }


def _finished(output: Path) -> dict[str, dict[str, Any]]:
    """The records of earlier runs. A last line that a kill tore is cut off."""
    records = {}
    with open(output, "a+b") as file:
        file.seek(0)
        for line in iter(file.readline, b""):
            if not line.endswith(b"\n") and b'{"file": '.startswith(line[:9]):
                file.truncate(file.tell() - len(line))
                break
            try:
                record = json.loads(line)
                records[record["file"]] = {"file": record["file"], "error": record["error"]}
            except (ValueError, KeyError, TypeError):
                raise InputError(f"{output}: holds something other than results; choose a new file") from None
    return records


def identify_archive(
    gallery: str,
    files: Sequence[str],
    output: Path,
    mode: Mode = "auto",
    workers: int | None = None,
    **settings: Any,
) -> Iterator[dict[str, Any]]:
    """Append a line of JSON to `output` for each file that has none, and yield every file's record.

    The gallery and the files must have the same paths on every node. `settings` go to Recognizer.
    """
    on_driver: dict[str, Any] = settings | {"device": "cpu"}
    with Recognizer(gallery, **on_driver) as recognizer:
        recognizer.warm_up()  # Features are rebuilt and kernels compiled once, not by every worker.
        recognizer.names()
    finished = _finished(output)
    yield from (finished[file] for file in files if file in finished)
    # Arrow cannot hold a path that is not UTF-8, but it can hold its JSON.
    waiting = [json.dumps(file) for file in dict.fromkeys(files) if file not in finished]
    if not waiting:
        return
    ray.init(ignore_reinit_error=True, include_dashboard=False, logging_level=logging.ERROR)
    resources = ray.cluster_resources()
    on_gpu = settings.get("device", "auto") in ("cuda", "tensorrt")
    tasks = -(-len(waiting) // FILES_PER_TASK)
    lines = ray.data.from_items(waiting, override_num_blocks=tasks).map_batches(
        _Worker,
        fn_constructor_args=(os.path.abspath(gallery), mode, os.getcwd(), settings),
        compute=ray.data.ActorPoolStrategy(
            size=min(tasks, workers or int(resources.get("GPU" if on_gpu else "CPU", 1)))
        ),
        batch_size=FILES_PER_TASK,
        num_cpus=1,
        num_gpus=int(on_gpu),
    )
    with open(output, "a", encoding="utf-8", buffering=1) as file:
        for row in lines.iter_rows():
            file.write(row["line"] + "\n")
            yield json.loads(row["line"])
