"""Finding cases, and telling what each is and needs without running it."""

import ast
import itertools
import math
import re
import shlex
import sys
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

from compatrix.config.header import read_header, read_requirement
from compatrix.config.nodes import Node
from compatrix.config.paths import locate, shipped
from compatrix.errors import InputError, suggest
from compatrix.model.case import Case, Header
from compatrix.model.names import WELL_KNOWN
from compatrix.system.files import read_text
from compatrix.system.hashing import digest
from compatrix.system.trees import tree_digest

MAX_OPTION_SETS = 10_000
_APPLIED = ("device", "dtype", "opset")


def builtin_cases() -> list[Case]:
    return _folder(shipped("smoke"))


def read_cases(nodes: Sequence[Node], root: Path) -> tuple[Case, ...]:
    found: dict[str, Case] = {}
    for node in nodes:
        for case in _entry(node, root):
            if case.kind == "script":
                _refuse_idle_script(case)
            other = found.setdefault(case.name, case)
            if (other.path, other.command) != (case.path, case.command):
                raise node.error(f"two cases are named {case.name!r}: {other.path} and {case.path}")
    return tuple(found.values())


def _entry(node: Node, root: Path) -> list[Case]:
    if isinstance(node.value, dict):
        return [_command_entry(node, root)]
    text = node.text()
    if text.startswith("builtin:"):
        return [_builtin(text.removeprefix("builtin:").strip(), node)]
    path = locate(node, root)
    if not path.is_dir():
        if path.suffix not in (".py", ".onnx"):
            raise node.error(f"{text} is not a case: expected a .py or .onnx file, or a folder")
        return [read_case(path)]
    if cases := _folder(path):
        return cases
    raise node.error(f"the folder {text} holds no .py or .onnx case")


def _builtin(name: str, node: Node) -> Case:
    files = {path.stem: path for path in sorted(shipped("smoke").glob("*.py"))}
    if name not in files:
        raise node.error(f"no built-in case is named {name!r}; {suggest(name, files)}")
    return read_case(files[name])


def _folder(folder: Path) -> list[Case]:
    cases = [
        read_case(path)
        for path in sorted(folder.iterdir())
        if path.suffix in (".py", ".onnx") and not path.name.startswith(("_", "."))
    ]
    # A module or a model that a case uses is not itself a case.
    used = {path for case in cases for path in case.files}
    return [case for case in cases if case.kind == "model" or case.path not in used]


def read_case(path: Path) -> Case:
    if path.suffix == ".onnx":
        # Besides NAME.inputs.npz, these are the names that exporters give to external data.
        beside = (f"{path.stem}.", f"{path.name}_")
        data = [p for p in sorted(path.parent.iterdir()) if p.name.startswith(beside) and p != path]
        files = tuple(p for p in data if p.suffix not in (".py", ".onnx"))
        return Case(path.stem, "graph", path, files=files, hash=_hash(tree_digest(path), files))
    source = read_text(path)
    tree = _parse(source, path)
    functions = _functions(tree)
    kind = next((k for k in ("model", "graph") if {k, "inputs"} <= functions.keys()), "script")
    if kind == "script":
        _refuse_half_a_case(tree, functions, path)
    header = read_header(source, str(path), kind)
    if math.prod(map(len, header.options.values())) > MAX_OPTION_SETS:
        raise InputError(f"{path}: options: more than the limit of {MAX_OPTION_SETS:,} sets")
    if kind != "script":
        _refuse_unused_options(header, functions, path)
    helpers: dict[Path, None] = {}
    imports = tuple(dict.fromkeys(_imports(tree, path.parent, helpers)))
    needs = header.dependencies
    if needs is None:
        needs = tuple(WELL_KNOWN[module] for module in imports if module in WELL_KNOWN)
        # torch's compiler imports setuptools, and older releases do not declare it.
        if "torch" in needs and re.search(r"compile|_dynamo|_inductor|cpp_extension", source):
            needs += ("setuptools",)
    data = [(path.parent / Path(name).expanduser()).resolve() for name in header.files]
    files = tuple(file for file in (*helpers, *data) if file != path)
    return Case(path.stem, kind, path, header, needs, files, _hash(source, files), source, imports)


def _hash(source: str, files: Sequence[Path]) -> str:
    return digest(source, [(file.name, tree_digest(file)) for file in files])


def _parse(source: str, path: Path) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except SyntaxError as error:
        raise InputError(f"{path}:{error.lineno or 1}: not valid Python: {error.msg}") from None
    except (ValueError, RecursionError, MemoryError) as error:
        raise InputError(f"{path}: not valid Python: {error}") from None


def _functions(tree: ast.Module) -> dict[str, ast.arguments | None]:
    """Top-level functions. An imported one has no visible arguments."""
    functions: dict[str, ast.arguments | None] = {}
    for statement in tree.body:
        if isinstance(statement, ast.FunctionDef):
            functions[statement.name] = statement.args
        elif isinstance(statement, ast.ImportFrom):
            functions |= {alias.asname or alias.name: None for alias in statement.names}
    return functions


def _refuse_half_a_case(
    tree: ast.Module, functions: dict[str, ast.arguments | None], path: Path
) -> None:
    # Run as a script, it would define its functions, exit 0 and pass without testing anything.
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    for node in tree.body:
        if not isinstance(node, ast.FunctionDef) or node.decorator_list or node.name in used:
            continue
        if node.name in ("model", "graph", "inputs"):
            lacks = "inputs()" if "inputs" not in functions else "model() or graph()"
            raise InputError(f"{path}:{node.lineno}: {node.name}() is never used: add {lacks}")


def _refuse_idle_script(case: Case) -> None:
    """A file that only defines tests, or a main(), would pass without running either."""
    if not case.source.strip():
        raise InputError(f"{case.path}: the file is empty, so it would pass without testing")
    body = _parse(case.source, case.path).body
    defined = [node for node in body if isinstance(node, ast.FunctionDef | ast.ClassDef)]
    rest = [node for node in body if not isinstance(node, ast.FunctionDef | ast.ClassDef)]
    used = {n.id for node in rest for n in ast.walk(node) if isinstance(n, ast.Name)}
    if re.search(r"\.main\(|globals\(\)|run_tests", case.source) or used & {
        n.name for n in defined
    }:
        return
    for node in defined:
        if re.match(r"test_|Test|main$", node.name):
            raise InputError(
                f"{case.path}:{node.lineno}: {node.name} is never called, so the file would pass "
                "without testing anything; call it, or run it with `-- pytest FILE`"
            )


def _refuse_unused_options(
    header: Header, functions: dict[str, ast.arguments | None], path: Path
) -> None:
    named = list(_APPLIED)
    for name in functions.keys() & {"model", "graph", "inputs", "compare"}:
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


def _imports(tree: ast.Module, folder: Path, helpers: dict[Path, None]) -> Iterator[str]:
    """Third-party modules, following and collecting the local ones."""
    statements = [n for n in ast.walk(tree) if isinstance(n, ast.Import | ast.ImportFrom)]
    for statement in sorted(statements, key=lambda node: node.lineno):
        if isinstance(statement, ast.Import):
            modules = [alias.name for alias in statement.names]
        else:
            modules = [statement.module] if statement.module and not statement.level else []
        for module in (dotted.partition(".")[0] for dotted in modules):
            file, package = folder / f"{module}.py", folder / module
            local = package if (package / "__init__.py").exists() else file
            if not local.exists():
                if module not in sys.stdlib_module_names:
                    yield module
            elif local not in helpers:
                helpers[local] = None
                for source in sorted(local.rglob("*.py")) if local.is_dir() else [local]:
                    yield from _imports(_parse(read_text(source), source), folder, helpers)


def _command_entry(node: Node, root: Path) -> Case:
    if "builtin" in (keys := node.mapping(("name", "run", "dependencies", "timeout", "builtin"))):
        return _builtin(keys["builtin"].text(), node)
    if "name" not in keys or "run" not in keys:
        raise node.error('a command needs both keys, as in {name: unit, run: "pytest tests"}')
    run = keys["run"]
    try:
        words = run.texts() if isinstance(run.value, list) else tuple(shlex.split(run.text()))
    except ValueError as error:
        raise run.error(f"cannot be split into words: {error}") from None
    if not words or (isinstance(run.value, str) and {"&&", "||", "|", ";", ">"} & set(words)):
        raise run.error(
            "expected one command; it runs without a shell, so use `sh -c '…'` for more"
        )
    name = keys["name"].text()
    if not re.fullmatch(r"[\w.+ -]+", name):
        raise keys["name"].error("a name is letters, digits, spaces and . _ + -")
    needs = [read_requirement(n) for n in keys.get("dependencies", Node(None, "")).items()]
    timeout = keys["timeout"].number(positive=True) if "timeout" in keys else 3600.0
    if runs_pytest(words):
        needs.append("pytest")
    return Case(
        name,
        "command",
        root,
        Header(timeout=timeout),
        tuple(needs),
        hash=digest(words, tree_digest(root)),
        command=words,
    )


def runs_pytest(words: Sequence[str]) -> bool:
    return words[0] in ("pytest", "py.test") or ("-m", "pytest") in itertools.pairwise(words[:5])
