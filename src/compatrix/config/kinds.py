"""Which kind of case a Python file is, by what it defines, and whether it tests anything."""

import ast
import importlib.util
import re
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

from compatrix.errors import InputError, suggest
from compatrix.model.case import Case, Header
from compatrix.system.files import read_bytes

#: What can be called, by name. The arguments are None where they cannot be seen.
Functions = dict[str, ast.arguments | None]

_CALLED_BY_US = (
    "model",
    "graph",
    "inputs",
    "expected",
    "compare",
    "items",
    "standalone",
    "check",
    "save",
    "load",
)
#: Options that are applied whether or not a function names them.
_APPLIED = ("device", "dtype", "opset")
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_MEANT_TO_BE_CALLED = re.compile(r"^test_|^Test|Tests?$|^main$|(^|_)(model|graph|inputs?)$")


def functions_of(tree: ast.Module, folder: Path, seen: Sequence[Path] = ()) -> Functions:
    """The functions that the module has once it is imported."""
    functions: Functions = {}
    for node in _top_level(tree.body):
        if isinstance(node, ast.FunctionDef):
            functions[node.name] = None if node.decorator_list else node.args
        elif isinstance(node, ast.ClassDef):
            functions[node.name] = None
        elif isinstance(node, ast.ImportFrom) and node.names[0].name == "*":
            helper = folder / f"{node.module}.py"
            if helper.is_file() and helper not in seen:
                functions |= functions_of(read_python(helper)[1], folder, [*seen, helper])
        elif isinstance(node, ast.ImportFrom):
            functions |= dict.fromkeys(alias.asname or alias.name for alias in node.names)
        elif isinstance(node, ast.Assign | ast.AnnAssign) and _is_function(node.value, functions):
            functions |= dict.fromkeys(_targets(node))
    return functions


def kind_of(tree: ast.Module, functions: Functions, path: Path) -> str:
    unused = _unused_definitions(tree)
    # A graph() that is here only for us to call wins over a helper that is named model().
    is_graph_first = "graph" in unused and "model" not in unused
    for kind in ("graph", "model") if is_graph_first else ("model", "graph"):
        if kind in functions and "inputs" in functions:
            return kind
    for name in ("model", "graph", "inputs"):
        if name in unused:
            lacks = "model() or graph()" if "inputs" in functions else "inputs()"
            raise InputError(f"{path}:{unused[name].lineno}: {name}() is never used: add {lacks}")
    called = entry_points(tree, functions)
    if "items" in called:
        return "items"
    if "save" in called and "load" in called and {"save", "load"} <= unused.keys():
        return "saved"
    return "script"


def entry_points(tree: ast.Module, functions: Functions) -> tuple[str, ...]:
    """Those of its functions that are for compatrix to call."""
    names = []
    for name in _CALLED_BY_US:
        if name in functions:
            names.append(name)
    # A helper that the file calls itself may have this name by chance.
    if "items" in names and "items" in _names_used(tree):
        names.remove("items")
    return tuple(names)


def refuse_idle_script(case: Case) -> None:
    """A file that only defines things would pass without running any of them."""
    if not case.source.strip():
        raise InputError(f"{case.path}: the file is empty, so it would pass without testing")
    if re.search(r"\.main\(|globals\(\)|run_tests|TextTestRunner", case.source):
        return
    tree = read_python(case.path)[1]
    definitions = []
    for node in _top_level(tree.body):
        if isinstance(node, _DEFINITIONS):
            definitions.append(node)
    running = list(_run_on_start(tree))
    started = set()
    for node in running:
        if isinstance(node, ast.Name):
            started.add(node.id)
    if any(node.name in started for node in definitions):
        return
    # A decorator such as torch.jit.script does its work as the function is defined.
    does_something = any(node.decorator_list for node in definitions)
    does_something |= any(isinstance(node, ast.Call | ast.Assert | ast.Raise) for node in running)
    for node in definitions:
        if not does_something or _is_meant_to_be_called(node):
            raise InputError(
                f"{case.path}:{node.lineno}: {node.name} is never called, so the file would pass "
                "without testing anything; call it, name the functions model() or graph() and "
                "inputs(), or run tests with `-- pytest FILE`"
            )


def refuse_unused_options(header: Header, functions: Functions, path: Path) -> None:
    named = list(_APPLIED)
    for name in functions.keys() & _CALLED_BY_US:
        arguments = functions[name]
        if arguments is None or arguments.kwarg:
            return
        named += [argument.arg for argument in (*arguments.args, *arguments.kwonlyargs)]
    for option in header.options:
        if option not in named:
            raise InputError(
                f"{path}: options.{option}: no function of the case has this parameter; "
                + suggest(option, named)
            )


def _is_meant_to_be_called(node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) -> bool:
    if isinstance(node, ast.ClassDef):
        for member in node.body:
            if isinstance(member, _DEFINITIONS) and member.name.startswith("test"):
                return True
    return bool(_MEANT_TO_BE_CALLED.search(node.name))


def _top_level(statements: Sequence[ast.AST]) -> Iterator[ast.AST]:
    """Statements that run on import, those under `if`, `try` and `with` among them."""
    for node in statements:
        if isinstance(node, ast.If) and "__name__" in _names_used(node.test):
            continue
        yield node
        if isinstance(node, ast.If | ast.Try | ast.With | ast.ExceptHandler):
            yield from _top_level(list(ast.iter_child_nodes(node)))


def _run_on_start(node: ast.AST) -> Iterator[ast.AST]:
    """Every node that is outside all functions and classes."""
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, (*_DEFINITIONS, ast.Lambda)):
            yield child
            yield from _run_on_start(child)


def _is_function(value: ast.expr | None, functions: Functions) -> bool:
    """Whether an assigned value is a function or a class, and not what calling one gives."""
    if isinstance(value, ast.Call):
        return ast.unparse(value.func) in ("partial", "functools.partial")
    if isinstance(value, ast.Name):
        return value.id in functions
    return isinstance(value, ast.Lambda | ast.Attribute)


def _targets(node: ast.Assign | ast.AnnAssign) -> list[str]:
    targets = node.targets if isinstance(node, ast.Assign) else [node.target]
    return [target.id for target in targets if isinstance(target, ast.Name)]


def _names_used(node: ast.AST) -> set[str]:
    names = (one for one in ast.walk(node) if isinstance(one, ast.Name))
    return {name.id for name in names if isinstance(name.ctx, ast.Load)}


def _unused_definitions(tree: ast.Module) -> dict[str, ast.FunctionDef]:
    used = _names_used(tree)
    unused = {}
    for node in _top_level(tree.body):
        if isinstance(node, ast.FunctionDef) and not node.decorator_list and node.name not in used:
            unused[node.name] = node
    return unused


def read_python(path: Path) -> tuple[str, ast.Module]:
    """As Python itself would read it."""
    try:
        source = importlib.util.decode_source(read_bytes(path))
    except (SyntaxError, UnicodeDecodeError, LookupError) as error:
        raise InputError(f"{path}: Python cannot decode it ({error}); save it as UTF-8") from None
    try:
        with warnings.catch_warnings(action="ignore"):
            return source, ast.parse(source)
    except SyntaxError as error:
        raise InputError(f"{path}:{error.lineno or 1}: not valid Python: {error.msg}") from None
    except (ValueError, RecursionError, MemoryError) as error:
        raise InputError(f"{path}: not valid Python: {error}") from None
