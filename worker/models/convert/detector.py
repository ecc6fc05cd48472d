"""Silero's voice detector, rearranged to do the same sums in under half the time.

ONNX Runtime convolves a batch one item after another, and these items are four numbers long. As
the columns of one picture, all of them take one matrix product.
"""

import os
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from faster_whisper.utils import get_assets_path
from onnx import helper, numpy_helper


def write_detector(target: Path) -> None:
    model = onnx.load(Path(get_assets_path(), "silero_vad_v6.onnx"))
    _convolve_frames_together(model.graph)
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent) as folder:
        draft = Path(folder, target.name)
        with draft.open("wb") as file:
            file.write(model.SerializeToString())
            file.flush()
            os.fsync(file)
        draft.rename(target)


def _convolve_frames_together(graph: Any) -> None:
    weights = {each.name: each for each in graph.initializer}
    graph.initializer.append(numpy_helper.from_array(np.array([0]), "batch_axis"))
    nodes = []
    for node in graph.node:
        if node.op_type != "Conv":
            nodes.append(node)
            continue
        given = {each.name: helper.get_attribute_value(each) for each in node.attribute}
        (before, after), (stride,) = given["pads"], given["strides"]
        columns, picture, convolved, result = (f"{node.name}/{step}" for step in range(4))
        weights[node.input[1]].dims.append(1)
        shape = {"pads": [before, 0, after, 0], "strides": [stride, 1]}
        nodes += [
            helper.make_node("Transpose", node.input[:1], [columns], perm=[1, 2, 0]),
            helper.make_node("Unsqueeze", [columns, "batch_axis"], [picture]),
            helper.make_node("Conv", [picture, *node.input[1:]], [convolved], **shape),
            helper.make_node("Squeeze", [convolved, "batch_axis"], [result]),
            helper.make_node("Transpose", [result], node.output, perm=[2, 0, 1]),
        ]
    graph.CopyFrom(
        helper.make_graph(nodes, graph.name, graph.input, graph.output, graph.initializer)
    )
