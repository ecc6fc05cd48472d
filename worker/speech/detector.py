"""Silero's voice detector: the probability of speech in each frame of a block of samples."""

import math
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from faster_whisper.utils import get_assets_path
from numpy.lib.stride_tricks import sliding_window_view
from onnx import helper, numpy_helper

from media.audio import Samples
from worker.sessions import onnx_session

FRAME = 512
BLOCK_SAMPLES = 1000 * FRAME
"""What the detector takes at once. Blocks need nothing of each other's results."""

_OVERLAP = 64
_LEAD_IN_FRAMES = 16
_MOST_GAIN = 100


def speech_probabilities(block: Samples, before: Samples) -> Samples:
    """`before` is the block that this one follows, or empty."""
    count = math.ceil(len(block) / FRAME)
    # The detector needs a run-up, or it misses a word that starts with the block.
    lead_in = before[-_LEAD_IN_FRAMES * FRAME :]
    ends = _LEAD_IN_FRAMES * FRAME - len(lead_in), count * FRAME - len(block)
    frames = np.pad(np.concatenate([lead_in, block]), ends).reshape(-1, FRAME)
    # It is also deaf to quiet voices, so each second or so is brought to one level.
    peaks = sliding_window_view(np.pad(np.abs(frames).max(axis=1), 32), 65).max(axis=1)
    frames *= (0.5 / np.maximum(peaks, 0.5 / _MOST_GAIN))[:, None]
    overlaps = np.pad(frames[:-1, -_OVERLAP:], ((1, 0), (0, 0)))
    state = np.zeros((1, 1, 128), np.float32)
    inputs = {"input": np.hstack([overlaps, frames]), "h": state, "c": state}
    probabilities: Samples = _session().run(None, inputs)[0]
    return probabilities[_LEAD_IN_FRAMES:]


@cache
def _session() -> Any:
    model = onnx.load(Path(get_assets_path(), "silero_vad_v6.onnx"))
    _convolve_frames_together(model.graph)
    return onnx_session(model.SerializeToString(), threads=1, keep_buffers=False)


def _convolve_frames_together(graph: Any) -> None:
    """The same sums in under half the time.

    ONNX Runtime convolves a batch one item after another, and these items are four numbers long.
    As the columns of one picture, all of them take one matrix product.
    """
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
