# /// script
# dependencies = ["numpy", "onnx", "onnxruntime"]
# [tool.compatrix]
# self-contained = true
# tags = ["operators"]
# timeout = 60
# ///
"""Whether ONNX Runtime loads each operator, at each opset and element type that its schema allows.

An item such as `Gather/opset13/float16,int64` names the opset that brought this form of the
operator, and the type of each of its inputs' type parameters. `ir/10` and `opset/21` ask what a
model may declare. Nothing is run, so a pass says nothing of the numbers.
"""

from __future__ import annotations

import functools
import itertools
import math
import unittest

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

#: ONNX Runtime promises nothing for an older opset.
OLDEST_OPSET = 7
ML = "ai.onnx.ml"
#: With more combinations of types than this, one type parameter is varied at a time.
MAX_COMBINATIONS = 32
USUAL_TYPES = ("float32", "int64", "int32", "uint8")
RENAMED = {"float": "float32", "double": "float64"}
#: These need a graph, a sequence or a trained model before they load, and no type decides that.
LEFT_OUT = {
    *("Constant", "If", "Loop", "Scan", "SequenceMap", "Optional", "OptionalGetElement"),
    *("CategoryMapper", "Imputer", "LabelEncoder", "LinearClassifier", "LinearRegressor"),
    *("OneHotEncoder", "SVMClassifier", "SVMRegressor", "TreeEnsemble", "TreeEnsembleClassifier"),
    *("TreeEnsembleRegressor", "ZipMap", "FeatureVectorizer", "Scaler", "TfIdfVectorizer"),
}
#: A valid value for each attribute that some operator requires, or that its kernel insists on.
ATTRIBUTES = {
    "axis": 0,
    "axes": [0],
    "blocksize": 2,
    "direction": "LEFT",
    "ends": [1],
    "equation": "ij->i",
    "k": 1,
    "kernel_shape": [2, 2],
    "num_groups": 1,
    "pads": [0, 0, 0, 0],
    "pooled_shape": [2, 2],
    "scales": [1.0, 1.0],
    "shape": [2],
    "size": 3,
    "starts": [0],
    "to": TensorProto.FLOAT,
}
SPECIAL_ATTRIBUTES = {
    "Attention": {"q_num_heads": 1, "kv_num_heads": 1},
    "GRU": {"hidden_size": 2},
    "LSTM": {"hidden_size": 2},
    "RNN": {"hidden_size": 2},
    "Mod": {"fmod": 1},
    "Normalizer": {"norm": "L2"},
    "RegexFullMatch": {"pattern": "a"},
    "Split": {"num_outputs": 1},
}


def items():
    found = {}
    for version in range(3, onnx.IR_VERSION + 1):
        found[f"ir/{version}"] = functools.partial(declaring, version, "", 13)
    for opset in range(OLDEST_OPSET, onnx.defs.onnx_opset_version() + 1):
        found[f"opset/{opset}"] = functools.partial(declaring, 8, "", opset)
    for opset in range(1, onnx.defs.onnx_ml_opset_version() + 1):
        found[f"opset/{ML}/{opset}"] = functools.partial(declaring, 8, ML, opset)
    for schema in schemas():
        for types in signatures(schema):
            name = f"{schema.name}/opset{schema.since_version}/{','.join(types.values()) or '-'}"
            found[name] = functools.partial(one_node, schema, types)
    return found


def check(item):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    model = item()
    try:
        onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    except Exception:
        require_valid(model)
        raise


def require_valid(model):
    """A runtime that refuses a node which onnx refuses too has shown nothing."""
    context = onnx.checker.C.CheckerContext()
    context.ir_version = model.ir_version
    context.opset_imports = {entry.domain: entry.version for entry in model.opset_import}
    try:
        for node in model.graph.node:
            onnx.checker.check_node(node, context)
        onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True)
    except Exception as error:
        raise unittest.SkipTest(f"this suite cannot make a valid node for it: {error}") from None


def schemas():
    every = onnx.defs.get_all_schemas_with_history()
    for schema in sorted(every, key=lambda one: (one.name, one.since_version)):
        if schema.domain not in ("", ML) or schema.deprecated or schema.name in LEFT_OUT:
            continue
        in_force = onnx.defs.get_schema(schema.name, opset_of(schema), schema.domain)
        if in_force.since_version == schema.since_version:
            yield schema


def opset_of(schema):
    return max(schema.since_version, 1 if schema.domain else OLDEST_OPSET)


def required(parameters):
    return [one for one in parameters if one.option.name != "Optional"]


def signatures(schema):
    """Choices of a type for each type parameter of its required inputs."""
    allowed = {one.type_param_str: one.allowed_type_strs for one in schema.type_constraints}
    choices = {}
    for parameter in required(schema.inputs):
        if parameter.type_str in allowed:
            tensors = [one for one in allowed[parameter.type_str] if one.startswith("tensor(")]
            choices[parameter.type_str] = [type_name(one) for one in tensors]
    if math.prod(map(len, choices.values())) <= MAX_COMBINATIONS:
        return [dict(zip(choices, types)) for types in itertools.product(*choices.values())]
    usual = {}
    for parameter, types in choices.items():
        usual[parameter] = next((one for one in USUAL_TYPES if one in types), types[0])
    found = []
    for parameter, types in choices.items():
        for one in types:
            found.append({**usual, parameter: one})
            found.append({other: one if one in choices[other] else usual[other] for other in usual})
    return found


def type_name(text):
    name = text[len("tensor(") : -1]
    return RENAMED.get(name, name)


def type_number(name):
    spelt = {new: old for old, new in RENAMED.items()}.get(name, name)
    return TensorProto.DataType.Value(spelt.upper())


def one_node(schema, types):
    """Its inputs have no shape, so that no shape can be wrong."""
    inputs = []
    for number, parameter in enumerate(required(schema.inputs)):
        name = types.get(parameter.type_str) or type_name(parameter.type_str)
        inputs.append(helper.make_tensor_value_info(f"x{number}", type_number(name), None))
    names = [one.name for one in inputs]
    constants = []
    if schema.name == "Resize" and schema.since_version >= 13:
        # It needs one of two inputs that are each optional.
        constants.append(numpy_helper.from_array(np.ones(4, "float32"), "scales"))
        names += ["", "scales"]
    attributes = {}
    for name, attribute in schema.attributes.items():
        if attribute.required:
            attributes[name] = ATTRIBUTES.get(name)
    for name, value in SPECIAL_ATTRIBUTES.get(schema.name, {}).items():
        if name in schema.attributes:
            attributes[name] = value
    if schema.name == "Mod" and "int" in types["T"]:
        del attributes["fmod"]
    if schema.name == "BitCast":
        attributes["to"] = inputs[0].type.tensor_type.elem_type
    count = max(1, len(required(schema.outputs)))
    outputs = [onnx.ValueInfoProto(name=f"y{number}") for number in range(count)]
    node = helper.make_node(
        schema.name, names, [one.name for one in outputs], domain=schema.domain, **attributes
    )
    graph = helper.make_graph([node], "one", inputs, outputs, constants)
    return model_of(graph, 8, schema.domain, opset_of(schema))


def declaring(ir_version, domain, opset):
    """A graph that every runtime can load, but for what the model declares."""
    x = helper.make_tensor_value_info("x", TensorProto.FLOAT, [1])
    graph = helper.make_graph([], "none", [x], [x])
    return model_of(graph, ir_version, domain, opset)


def model_of(graph, ir_version, domain, opset):
    opsets = {"": 13, domain: opset}
    imports = [helper.make_opsetid(*entry) for entry in opsets.items()]
    return helper.make_model(graph, opset_imports=imports, ir_version=ir_version)
