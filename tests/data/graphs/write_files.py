"""Writes ONNX files into the current folder, most of them with no inputs beside them."""

import os

import numpy as np
import onnx
from samples import GRAPHS, X, parsed

FILES = {
    "types": "(string[2] a, float16[N] b, bool c, uint8[0] d, seq(float[2]) e,"
    " optional(int64[1]) f,"
    " map(int64, float) g) => (string[2] p, float16[N] q, bool r, uint8[0] s, float[4] t, bool u,"
    " float[1, 2] v) { p = Identity (a) q = Identity (b) r = Not (c) s = Identity (d)"
    " t = ConcatFromSequence <axis = 0> (e) u = OptionalHasElement (f)"
    " v = ai.onnx.ml.DictVectorizer <int64_vocabulary = [0, 1]> (g) }",
    "bfloat": "(bfloat16[2] x) => (bfloat16[2] y) { y = Identity (x) }",
    "large": "(float[N, 1, L] x, float[1, 1, 40] w) => (float[N, 1, M] y) { y = Conv (x, w) }",
    "picky": "(float[N] x) => (float[7] y) <int64[1] s = {7}> { y = Reshape (x, s) }",
    "divides": "(int64[16] a, int64[16] b) => (int64[16] y) { y = Div (a, b) }",
    "wrong": GRAPHS["healthy"][0],
}
for name, text in FILES.items():
    onnx.save(parsed(text), f"{name}.onnx")
np.savez("wrong.inputs.npz", x=X)
np.savez("wrong.outputs.npz", y=X)

incomplete = parsed("(float[1] x) => (float[1] y) <float[1] w = {2}> { y = Mul (x, w) }")
incomplete.graph.initializer[0].CopyFrom(onnx.numpy_helper.from_array(np.ones(1, np.float32), "w"))
onnx.save(
    incomplete, "incomplete.onnx", save_as_external_data=True, size_threshold=0, location="gone"
)
os.remove("gone")
