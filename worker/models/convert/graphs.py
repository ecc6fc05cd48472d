"""An ONNX graph, node by node: written to a file, or worked out at once."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import DTypeLike, NDArray
from onnx import external_data_helper, helper, numpy_helper

Value = str | NDArray[Any]
"""The name of a node's output, or a constant."""

_RUNTIME_OPERATORS = {"DynamicQuantizeMatMul", "QuickGelu"}
_RUNTIME = "com.microsoft"
_MOST_INLINE_BYTES = 1024
_PAGE_BYTES = 4096
# Without VNNI, x86 adds pairs of products in 16 bits, which weights of 8 bits would overflow.
_LARGEST_WEIGHT = 63


class Graph(ABC):
    def node(self, operator: str, *inputs: Value, **attributes: Any) -> Value:
        return self.nodes(1, operator, *inputs, **attributes)[0]

    @abstractmethod
    def nodes(
        self, outputs: int, operator: str, *inputs: Value, **attributes: Any
    ) -> list[Value]: ...

    @abstractmethod
    def int8_linear(self, value: Value, weight: NDArray[Any], bias: NDArray[Any] | None) -> Value:
        """`weight` has a row for each output."""

    def split(self, value: Value, parts: int, axis: int) -> list[Value]:
        return self.nodes(parts, "Split", value, axis=axis)

    def reshape(self, value: Value, *shape: int) -> Value:
        return self.node("Reshape", value, np.array(shape))

    def transpose(self, value: Value, *axes: int) -> Value:
        return self.node("Transpose", value, perm=axes)

    def int8_linear_by_row(
        self, value: Value, weight: NDArray[Any], bias: NDArray[Any] | None
    ) -> Value:
        """For rows with unlike peaks. The runtime's one scale for all would blur the low ones."""
        peaks = self.node("ReduceMax", value, axes=[1])
        peaks = self.node("Max", peaks, np.array(1, np.float32))
        product = self.int8_linear(self.node("Div", value, peaks), weight, None)
        product = self.node("Mul", product, peaks)
        return product if bias is None else self.node("Add", product, bias)


class Calculation(Graph):
    """Runs each node as it comes, with no rounding to int8, so that all its values are arrays."""

    def nodes(self, outputs: int, operator: str, *inputs: Value, **attributes: Any) -> list[Value]:
        given = {f"in{index}": np.asarray(each) for index, each in enumerate(inputs)}
        names = [f"out{index}" for index in range(outputs)]
        graph = helper.make_graph(
            [_node(operator, list(given), names, attributes)],
            operator,
            [_described(name, each.dtype, each.shape) for name, each in given.items()],
            [helper.make_empty_tensor_value_info(name) for name in names],
        )
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        return list(onnxruntime.InferenceSession(_model(graph), options).run(None, given))

    def int8_linear(self, value: Value, weight: NDArray[Any], bias: NDArray[Any] | None) -> Value:
        product: NDArray[Any] = np.asarray(value) @ weight.T
        return product if bias is None else product + bias


class GraphFile(Graph):
    """Weights go to disk as they come, so few are in memory."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._weights = file.with_suffix(".weights")
        self._graph = onnx.GraphProto(name=file.stem)
        self._names = (f"v{number}" for number in count())

    def input(self, name: str, dtype: type, *shape: int | str) -> str:
        self._graph.input.append(_described(name, dtype, shape))
        return name

    def nodes(self, outputs: int, operator: str, *inputs: Value, **attributes: Any) -> list[Value]:
        names = [next(self._names) for _ in range(outputs)]
        given = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        self._graph.node.append(_node(operator, given, names, attributes))
        return [*names]

    def int8_linear(self, value: Value, weight: NDArray[Any], bias: NDArray[Any] | None) -> Value:
        """Each row of `weight` gets a scale of its own."""
        scales = np.maximum(np.abs(weight).max(axis=1), 1e-12) / _LARGEST_WEIGHT
        rounded = np.rint(weight / scales[:, None]).astype(np.int8).T
        extra: list[Value] = [] if bias is None else ["", bias]
        return self.node("DynamicQuantizeMatMul", value, rounded, scales, *extra)

    def save(self, *outputs: Value) -> None:
        self._graph.output.extend(
            helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in outputs
        )
        self._file.write_bytes(_model(self._graph))

    def _constant(self, array: NDArray[Any]) -> str:
        tensor = numpy_helper.from_array(array, next(self._names))
        if array.nbytes > _MOST_INLINE_BYTES:
            with self._weights.open("ab") as file:
                file.write(bytes(-file.tell() % _PAGE_BYTES))
                external_data_helper.set_external_data(
                    tensor, self._weights.name, file.tell(), array.nbytes
                )
                file.write(tensor.raw_data)
            tensor.ClearField("raw_data")
        self._graph.initializer.append(tensor)
        return str(tensor.name)


def _described(name: str, dtype: DTypeLike, shape: Sequence[int | str]) -> Any:
    return helper.make_tensor_value_info(
        name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape
    )


def _node(operator: str, inputs: list[str], outputs: list[str], attributes: dict[str, Any]) -> Any:
    domain = _RUNTIME if operator in _RUNTIME_OPERATORS else ""
    return helper.make_node(operator, inputs, outputs, domain=domain, **attributes)


def _model(graph: Any) -> bytes:
    versions = [helper.make_opsetid("", 17), helper.make_opsetid(_RUNTIME, 1)]
    return bytes(helper.make_model(graph, opset_imports=versions, ir_version=9).SerializeToString())
