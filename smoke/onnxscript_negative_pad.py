# /// script
# dependencies = ["onnx", "onnxscript"]
# [tool.compatrix]
# self-contained = true
# tags = ["regression", "conv"]
# link = "https://github.com/microsoft/onnxscript/issues/2838"
# ///
"""The onnxscript optimiser keeps a Pad that crops out of the Conv that follows.

It moved the negative amounts into the Conv's `pads`, where the specification forbids them.
"""

import onnxscript.optimizer
from onnx import parser

GRAPH = """
<ir_version: 8, opset_import: ["" : 18]>
onnxscript_negative_pad (float[1, 1, 6] x) => (float[1, 1, 3] y)
<int64[6] margins = {0, 0, -1, 0, 0, -1}, float[1, 1, 2] kernel = {1.0, 2.0}>
{
    cropped = Pad(x, margins)
    y = Conv(cropped, kernel)
}
"""

optimised = onnxscript.optimizer.optimize(parser.parse_model(GRAPH))
(conv,) = (node for node in optimised.graph.node if node.op_type == "Conv")
pads = [amount for field in conv.attribute if field.name == "pads" for amount in field.ints]
assert min(pads, default=0) >= 0, f"the optimised Conv has pads {pads}"
