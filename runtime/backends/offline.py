"""ONNX Runtime with its telemetry off. Import it from here, before anything else that loads it.

Otherwise it keeps a device id under the user's home and uploads events. It reads its switch once,
as it starts, so the host's environment is put back afterwards.
"""

import os

__all__ = ["onnxruntime"]
SWITCH = "ORT_DISABLE_TELEMETRY"

_before = os.environ.get(SWITCH)
os.environ[SWITCH] = "1"
try:
    import onnxruntime

    # All that can be done where the host has started ONNX Runtime already.
    onnxruntime.disable_telemetry_events()
finally:
    if _before is None:
        del os.environ[SWITCH]
    else:
        os.environ[SWITCH] = _before
