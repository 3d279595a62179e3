"""Small graphs, one for each item, that tests/real/test_graphs.py knows the outcomes of."""

import numpy as np
import onnx.parser
from onnx import helper

X = np.linspace(1, 2, 4, dtype=np.float32)
NAN = np.float32("nan")
FUNCTION = (
    '<domain: "local", opset_import: ["" : 17]> Noise (a) => (b) { b = RandomNormalLike (a) }'
)
SAME = "(float[4] x) => (float[4] y)"
DROPOUT = SAME + " <float r = {0.5}, bool t = {%d}> { y = Dropout (x, r, t) }"
#: Each has its text, and its inputs if they are not X.
GRAPHS = {
    "healthy": (SAME + " { y = Sqrt (x) }",),
    "min": (
        "(float[4] x, float[4] z) => (float[4] y) { y = Min (x, z) }",
        {"x": [1, NAN, 3, 4], "z": [2, 2, NAN, 1]},
    ),
    "old_softmax": (
        "(float[1, 2, 2] x) => (float[1, 2, 2] y) { y = Softmax <axis = 1> (x) }",
        {"x": X.reshape(1, 2, 2)},
    ),
    "old_batch_norm": (
        "(float[4, 1] x) => (float[4, 1] y) <float[1] k = {2.0}>"
        " { y = BatchNormalization <momentum = 0.9> (x, k, k, k, k) }",
        {"x": X.reshape(4, 1)},
    ),
    "half_inside": (SAME + " { h = Cast <to = 10> (x) e = Exp (h) y = Cast <to = 1> (e) }",),
    "contrib": (SAME + " { y = com.microsoft.Gelu (x) }",),
    "random": (SAME + " { y = RandomNormalLike (x) }",),
    "random_function": (SAME + " { y = local.Noise (x) }" + FUNCTION,),
    "random_branch": (
        SAME + " <bool c = {1}> { y = If (c) <"
        " then_branch = a () => (float[4] p) { p = RandomUniformLike (x) },"
        " else_branch = b () => (float[4] q) { q = Neg (x) } > }",
    ),
    "random_beside": (
        "(float[4] x) => (float[4] y, float[4] z) { n = RandomNormalLike (x) y = Add (n, x)"
        " z = Neg (x) }",
    ),
    "dropout_training": (DROPOUT % 1,),
    "dropout_off": (DROPOUT % 0,),
    "shape": ("(float[4] x) => (int64[1] y) { e = Exp (x) y = Shape (e) }",),
    "argmax": ("(float[4] x) => (int64[1] y) { y = ArgMax (x) }",),
    "infinite": (SAME + " { z = Sub (x, x) y = Div (x, z) }",),
    "ragged": (
        "(seq(float[N]) x) => (float[M] y) { y = ConcatFromSequence <axis = 0> (x) }",
        {"x": [X, X[:2]]},
    ),
    "map": (
        "(map(string, float) x) => (float[] y)"
        ' { y = ai.onnx.ml.DictVectorizer <string_vocabulary = ["a", "b"]> (x) }',
        {"x": {"a": 1.0}},
    ),
    "misnamed": (SAME + " { y = Neg (x) }", {"z": X}),
    "mistyped": (SAME + " { y = Neg (x) }", {"x": X.astype(np.float64)}),
}
DOMAINS = {"com.microsoft": 1, "local": 1, "ai.onnx.ml": 3}


def parsed(text, opset=17):
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : {opset}]> g {text}')
    for domain, version in DOMAINS.items():
        if f"{domain}." in text:
            model.opset_import.append(helper.make_opsetid(domain, version))
    return model


def items():
    return list(GRAPHS)


def graph(item):
    return parsed(GRAPHS[item][0], 11 if item.startswith("old_") else 17)


def inputs(item):
    return GRAPHS[item][1:] or [{"x": X}]
