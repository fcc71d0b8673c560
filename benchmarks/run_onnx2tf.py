#!/usr/bin/env python3
"""One run of onnx2tf, in its own environment. Writes FOLDER/model_float32.tflite, and prints the seconds that it took,
without its imports.

    run_onnx2tf.py MODEL FOLDER [NAME:1,3,224,224]...
"""

import contextlib
import os
import shutil
import sys
import time
from pathlib import Path

import no_telemetry  # noqa: F401
import onnx2tf

if __name__ == "__main__":
    model, folder, *shapes = sys.argv[1:]
    Path(folder).mkdir(exist_ok=True)
    copy = shutil.copyfile(model, Path(folder, "model.onnx"))  # it overwrites its input
    os.environ["PATH"] = (
        f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"  # for the onnxsim that it calls
    )
    with contextlib.redirect_stdout(sys.stderr):
        start = time.perf_counter()
        onnx2tf.convert(str(copy), output_folder_path=folder, overwrite_input_shape=shapes, non_verbose=True)
        seconds = time.perf_counter() - start
    print(seconds)
