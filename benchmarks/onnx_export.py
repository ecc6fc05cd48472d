"""A model for Infinity's ONNX engine, exported in Infinity's environment. Takes MODEL FOLDER."""

import sys
from pathlib import Path

from optimum.onnxruntime import ORTModelForFeatureExtraction, ORTQuantizer
from optimum.onnxruntime.configuration import AutoQuantizationConfig
from transformers import AutoTokenizer

name, folder = sys.argv[1], Path(sys.argv[2])
model = ORTModelForFeatureExtraction.from_pretrained(name, export=True)
model.save_pretrained(folder / "float32")
has_vnni = "vnni" in Path("/proc/cpuinfo").read_text()
scheme = AutoQuantizationConfig.avx512_vnni if has_vnni else AutoQuantizationConfig.avx2
ORTQuantizer.from_pretrained(model).quantize(scheme(is_static=False), folder / "int8")
for precision in ("float32", "int8"):
    AutoTokenizer.from_pretrained(name).save_pretrained(folder / precision)
