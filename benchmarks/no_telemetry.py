"""Import this first: ONNX Runtime and OpenVINO send usage reports unless they are told otherwise before they load."""

import os

os.environ.update(ORT_DISABLE_TELEMETRY="1", OPENVINO_TELEMETRY_OPTOUT="1")
