"""Which argument brings on an operator's wrong result, from the names of its samples."""

import re
from collections.abc import Sequence

from compatrix.model.keys import item_of
from compatrix.publish.findings import Check, Finding, union

#: The parameters, with their defaults, of torch's operators whose samples pass many by position.
_SIGNATURES = {
    r"avg_pool\dd": "input kernel_size stride=() padding=0 ceil_mode=False "
    "count_include_pad=True divisor_override=None",
    r"max_pool\dd": "input kernel_size stride=() padding=0 dilation=1 ceil_mode=False",
    r"adaptive_\w+_pool\dd": "input output_size",
    r"conv\dd": "input weight bias=None stride=1 padding=0 dilation=1 groups=1",
    "batch_norm": "input running_mean running_var weight=None bias=None training=False",
    "native_batch_norm": "input weight bias running_mean running_var training momentum eps",
    "layer_norm": "input normalized_shape weight=None bias=None eps=1e-05",
    "matrix_power": "input n",
    r"linalg\.norm": "input ord=None dim=None keepdim=False",
    "linspace|logspace": "start end steps base=10.0",
    "scatter_reduce": "input dim index src reduce",
}
_ARGUMENT = re.compile(r"(?:\([^()]*\)|\[[^\[\]]*\]|[^,])+")


def what_brings_it_on(finding: Finding, samples: Sequence[Check]) -> list[list[str]]:
    """For each route, a sentence and then the wrong samples. `samples` are all the operator's."""
    told = []
    for route in dict.fromkeys(check.route for check in finding.checks):
        wrong = [check for check in finding.checks if check.route == route]
        places = union(map(finding.checks.__getitem__, wrong))
        right = []
        for check in samples:
            if check.route == route and check.passed & places and check not in finding.checks:
                right.append(check)
        calls = [_call(item_of(check.case)) for check in wrong]
        told.append([f"{route}: {_sentence(wrong, right)}", *calls])
    return told


def _sentence(wrong: Sequence[Check], right: Sequence[Check]) -> str:
    first, *others = (_traits(item_of(check.case)) for check in wrong)
    shared = [trait for trait in first if all(trait in other for other in others)]
    harmless = {trait for check in right for trait in _traits(item_of(check.case))}
    suspects = [trait for trait in shared if trait not in harmless]
    if not right:
        suspects = [trait for trait in suspects if not trait.startswith("the type")]
    # `p=5.0` says more than `p set`.
    valued = {f"{trait.partition('=')[0]} set" for trait in suspects if "=" in trait}
    text = " and ".join(trait for trait in suspects if trait not in valued)
    if not right:
        together = f"all have {text}, and " if text else ""
        none = "no sample passes in all of these versions"
        return f"{together}{none}, so other arguments may be wrong too."
    passing = "one that passes" if len(right) == 1 else f"{len(right)} that pass"
    if not text:
        return f"no one argument tells the wrong samples from the {passing}."
    return f"every wrong sample has {text}, unlike the {passing}."


def _traits(item: str) -> list[str]:
    if item.startswith("test_"):
        return [f"“{word}” in its name" for word in item.split("_")[2:]]
    traits = [f"the type {name}" for name in item.split("/")[1:2]]
    for name, value, default in _arguments(item):
        if value == "<>":
            traits.append("a tensor with no dimensions")
        elif re.match(r"<(.*x)?0[x>]", value):
            traits.append("an empty tensor")
        elif not value.startswith("<") and value != default:
            traits.append(f"{name}={value}")
            if default:
                traits.append(f"{name} set")
    return list(dict.fromkeys(traits))


def _arguments(item: str) -> list[tuple[str, str, str]]:
    """Each one's name, value and default, from `OPERATOR/TYPE/ARGUMENTS`."""
    operator, _, text = (*item.split("/", 2), "", "")[:3]
    defaults = {}
    for pattern, signature in _SIGNATURES.items():
        if re.search(rf"(^|\.)({pattern})($|\.)", operator):
            defaults = dict(word.partition("=")[::2] for word in signature.split())
    names = list(defaults)
    arguments = []
    for position, argument in enumerate(_ARGUMENT.findall(text)):
        name, equals, value = argument.partition("=")
        if not equals:
            value = argument
            name = names[position] if position < len(names) else f"argument {position + 1}"
        arguments.append((name, value, defaults.get(name, "None" if equals else "")))
    return arguments


def _call(item: str) -> str:
    """As in `avg_pool2d(<1x3x9x9>, kernel_size=3) in float32`."""
    if item.count("/") < 2:
        return item
    words = []
    for name, value, _ in _arguments(item):
        words.append(value if name == "input" or " " in name else f"{name}={value}")
    operator, dtype, _ = item.split("/", 2)
    return f"{operator}({', '.join(words)}) in {dtype}"
