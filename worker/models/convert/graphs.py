"""Writing an ONNX graph node by node. Weights go to disk as they come, so few are in memory."""

from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import external_data_helper, helper, numpy_helper

Value = str | NDArray[Any]
"""The name of a node's output, or a constant."""

_RUNTIME_OPERATORS = {"DynamicQuantizeMatMul", "QuickGelu"}
_RUNTIME = "com.microsoft"
_MOST_INLINE_BYTES = 1024
_PAGE_BYTES = 4096
# Without VNNI, x86 adds pairs of products in 16 bits, which weights of 8 bits would overflow.
_LARGEST_WEIGHT = 63


class Graph:
    def __init__(self, file: Path) -> None:
        self._file = file
        self._weights = file.with_suffix(".weights")
        self._graph = onnx.GraphProto(name=file.stem)
        self._names = (f"v{number}" for number in count())

    def input(self, name: str, dtype: type, *shape: int | str) -> str:
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self._graph.input.append(helper.make_tensor_value_info(name, kind, shape))
        return name

    def node(self, operator: str, *inputs: Value, **attributes: Any) -> str:
        return self.nodes(1, operator, *inputs, **attributes)[0]

    def nodes(self, outputs: int, operator: str, *inputs: Value, **attributes: Any) -> list[str]:
        names = [next(self._names) for _ in range(outputs)]
        given = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        domain = _RUNTIME if operator in _RUNTIME_OPERATORS else ""
        self._graph.node.append(
            helper.make_node(operator, given, names, domain=domain, **attributes)
        )
        return names

    def split(self, value: str, parts: int, axis: int) -> list[str]:
        return self.nodes(parts, "Split", value, axis=axis)

    def reshape(self, value: str, *shape: int) -> str:
        return self.node("Reshape", value, np.array(shape))

    def transpose(self, value: str, *axes: int) -> str:
        return self.node("Transpose", value, perm=axes)

    def int8_linear(self, value: str, weight: NDArray[Any], bias: NDArray[Any] | None) -> str:
        """`weight` has a row for each output, and each row gets a scale of its own."""
        scales = np.maximum(np.abs(weight).max(axis=1), 1e-12) / _LARGEST_WEIGHT
        rounded = np.rint(weight / scales[:, None]).astype(np.int8).T
        extra: list[Value] = [] if bias is None else ["", bias]
        return self.node("DynamicQuantizeMatMul", value, rounded, scales, *extra)

    def int8_linear_by_row(
        self, value: str, weight: NDArray[Any], bias: NDArray[Any] | None
    ) -> str:
        """For rows with unlike peaks. The runtime's one scale for all would blur the low ones."""
        peaks = self.node("ReduceMax", value, axes=[1])
        peaks = self.node("Max", peaks, np.array(1, np.float32))
        product = self.int8_linear(self.node("Div", value, peaks), weight, None)
        product = self.node("Mul", product, peaks)
        return product if bias is None else self.node("Add", product, bias)

    def save(self, *outputs: str) -> None:
        self._graph.output.extend(
            helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in outputs
        )
        versions = [helper.make_opsetid("", 17), helper.make_opsetid(_RUNTIME, 1)]
        model = helper.make_model(self._graph, opset_imports=versions, ir_version=9)
        self._file.write_bytes(model.SerializeToString())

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
