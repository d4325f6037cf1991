"""The identify job on Ray Data, for archives that outgrow one machine."""

import json
import logging
import os
import shutil
import tempfile
from collections.abc import Container, Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import ray

from runtime.bundle import load_bundle
from runtime.detect.crops import Mode
from runtime.errors import DeviceError, InputError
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


def _finished(output: Path, model: str, retried: Container[str]) -> dict[str, dict[str, Any]]:
    """The records of earlier runs. The errors of `retried` files, and a last line that a kill tore, are removed."""
    records, dropped = {}, set()
    with open(output, "a+b") as file:
        file.seek(0)
        for number, line in enumerate(file):
            if not line.endswith(b"\n") and b'{"file": '.startswith(line[:9]):
                dropped.add(number)
                break
            try:
                record = json.loads(line)
                name, error, made_by = record["file"], record["error"], record["model"]
            except (ValueError, KeyError, TypeError):
                raise InputError(f"{output}: holds something other than results; choose a new file") from None
            if made_by != model:
                raise InputError(
                    f"{output}: holds results of model {made_by}, not {model}; choose a new file"
                )
            if error and name in retried:
                dropped.add(number)
            else:
                records[name] = {"file": name, "error": error}
    if dropped:
        _drop_lines(output.resolve(), dropped)
    return records


def _drop_lines(output: Path, numbers: Container[int]) -> None:
    """In a copy that then takes the file's place, so that a kill loses nothing."""
    with open(output, "rb") as old, tempfile.NamedTemporaryFile(dir=output.parent, delete=False) as new:
        new.writelines(line for number, line in enumerate(old) if number not in numbers)
        new.flush()
        os.fsync(new.fileno())
    shutil.copymode(output, new.name)
    os.replace(new.name, output)


def identify_archive(
    gallery: str,
    files: Sequence[str],
    output: Path,
    mode: Mode = "auto",
    workers: int | None = None,
    **settings: Any,
) -> Iterator[dict[str, Any]]:
    """Append a line of JSON to `output` for each file that has none or an error, and yield every file's record.

    The gallery and the files must have the same paths on every node. `settings` go to Recognizer.
    """
    on_cpu: dict[str, Any] = settings | {"device": "cpu"}
    with Recognizer(gallery, **on_cpu) as recognizer:
        recognizer.warm_up()  # Features are rebuilt and kernels compiled once, not by every worker.
        recognizer.names()
    finished = _finished(output, load_bundle(settings.get("model")).fingerprint, set(files))
    yield from (finished[file] for file in files if file in finished)
    # Arrow cannot hold a path that is not UTF-8, but it can hold its JSON.
    waiting = [json.dumps(file) for file in dict.fromkeys(files) if file not in finished]
    if not waiting:
        return
    ray.init(ignore_reinit_error=True, include_dashboard=False, logging_level=logging.ERROR)
    resources = ray.cluster_resources()
    device, has_gpu = settings.get("device", "auto"), bool(resources.get("GPU"))
    if device in ("cuda", "tensorrt") and not has_gpu:
        raise DeviceError(f"--device {device} needs a GPU, and the Ray cluster has none")
    on_gpu = has_gpu and device != "cpu" and (device != "auto" or find_spec("pycuda") is not None)
    tasks = -(-len(waiting) // FILES_PER_TASK)
    lines = ray.data.from_items(waiting, override_num_blocks=tasks).map_batches(
        _Worker,
        fn_constructor_args=(os.path.abspath(gallery), mode, os.getcwd(), settings if on_gpu else on_cpu),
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
