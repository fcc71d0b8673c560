#!/usr/bin/env python3
"""Convert a decoder to static .tflite files, and generate from them. Needs ai-edge-litert, onnxruntime and tokenizers.

    generate_text.py OPMAP FOLDER

FOLDER is that of export_decoder.py. Exit status 0: in f32, LiteRT gives the greedy tokens that ONNX Runtime gives.
"""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from itertools import count, islice
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime
from ai_edge_litert.interpreter import Interpreter
from tokenizers import Tokenizer

PROMPT = "The three most important things to know about the Moon are"
NEW_TOKENS, PROMPT_LENGTH, CACHE_LENGTH = 32, 16, 128


def tokens_in_onnx_runtime(model: Path, prompt: list[int]) -> Iterator[int]:
    session = onnxruntime.InferenceSession(model)
    pasts = {port.name: np.zeros([1, port.shape[1], 0, port.shape[3]], np.float32) for port in session.get_inputs()[3:]}
    ids, known = prompt, 0
    while True:
        positions = np.arange(known, known + len(ids))[None]
        known += len(ids)
        feeds = {
            "input_ids": np.array([ids]),
            "attention_mask": np.ones([1, known], np.int64),
            "position_ids": positions,
        }
        logits, *presents = session.run(None, feeds | pasts)
        pasts = dict(zip(pasts, presents, strict=True))
        ids = [int(logits[0, -1].argmax())]
        yield ids[0]


def tokens_in_litert(model: Path, prompt: list[int]) -> Iterator[int]:
    interpreter = Interpreter(str(model), num_threads=1)
    prefill, decode = map(interpreter.get_signature_runner, ["prefill", "decode"])
    ports = decode.get_input_details()
    pasts = {name: np.zeros(port["shape"], np.float32) for name, port in ports.items() if name.startswith("past")}

    # The steps that follow overwrite what the prompt's padding leaves in the cache.
    run, ids, start, last = prefill, prompt + [0] * (PROMPT_LENGTH - len(prompt)), 0, len(prompt) - 1
    for known in count(len(prompt)):
        positions = np.arange(start, start + len(ids))[None]
        results = run(
            input_ids=np.array([ids]), position_ids=positions, cache_position=np.array([start], np.int32), **pasts
        )
        pasts = {name: results[name.replace("past", "present")] for name in pasts}
        run, ids, start, last = decode, [int(results["logits"][0, last].argmax())], known, 0
        yield ids[0]


def main(opmap: str, folder: Path) -> int:
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    prompt = tokenizer.encode(PROMPT).ids
    expected = list(islice(tokens_in_onnx_runtime(folder / "model.onnx", prompt), NEW_TOKENS))
    print(f"ONNX Runtime: {tokenizer.decode(expected)!r}")
    generated = {}
    for precision in "f32", "w8", "w4":
        result = folder / f"{precision}.tflite"
        words = ["--cache-length", str(CACHE_LENGTH), "--prompt-length", str(PROMPT_LENGTH)]
        words += ["--precision", precision] * (precision != "f32")
        words += ["--max-error", "1"] * (precision == "w4")  # So small a model is refused at the default bound.
        subprocess.run(
            [opmap, "convert", folder / "model.onnx", "-o", result, *words], check=True, stdout=subprocess.DEVNULL
        )
        tokens = tokens_in_litert(result, prompt)
        generated[precision] = list(islice(tokens, 2))  # Each signature packs its weights in its first run.
        start = time.perf_counter()
        generated[precision] += islice(tokens, NEW_TOKENS - 2)
        speed = (NEW_TOKENS - 2) / (time.perf_counter() - start)
        text = tokenizer.decode(generated[precision])
        print(f"{precision}: {result.stat().st_size / 1e6:.0f} MB, {speed:.1f} tokens/s: {text!r}")

    return 0 if generated["f32"] == expected else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], Path(sys.argv[2])))
