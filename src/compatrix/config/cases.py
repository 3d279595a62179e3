"""Finding cases, and telling what each is and needs without running it."""

import ast
import itertools
import math
import re
import shlex
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from compatrix.config import kinds
from compatrix.config.header import read_header, read_requirement
from compatrix.config.nodes import Node
from compatrix.config.paths import locate, shipped
from compatrix.config.python_source import read_python
from compatrix.errors import InputError, suggest
from compatrix.model.case import Case, Header
from compatrix.model.names import WELL_KNOWN
from compatrix.system.hashing import digest
from compatrix.system.trees import source_digest, tree_digest

MAX_OPTION_SETS = 10_000
_COMMAND_KEYS = ("name", "run", "dependencies", "timeout", "self-contained", "parallel", "builtin")


def builtin_cases() -> list[Case]:
    return _folder(shipped("smoke"))


def read_cases(nodes: Sequence[Node], root: Path) -> tuple[Case, ...]:
    found: dict[str, Case] = {}
    for node in nodes:
        for case in _entry(node, root):
            if case.kind == "script":
                kinds.refuse_idle_script(case)
            other = found.setdefault(case.name, case)
            if (other.path, other.argv) != (case.path, case.argv):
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
    source, tree = read_python(path)
    functions = kinds.functions_of(tree, path.parent)
    kind = kinds.kind_of(tree, functions, path)
    header = read_header(source, str(path), kind)
    if math.prod(map(len, header.options.values())) > MAX_OPTION_SETS:
        raise InputError(f"{path}: options: more than the limit of {MAX_OPTION_SETS:,} sets")
    if kind != "script":
        kinds.refuse_unused_options(header, functions, path)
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
    return Case(
        path.stem,
        kind,
        path,
        header,
        needs,
        files,
        _hash(source, files),
        source,
        imports,
        functions=kinds.entry_points(tree, functions),
    )


def _hash(source: str, files: Sequence[Path]) -> str:
    return digest(source, [(file.name, tree_digest(file)) for file in files])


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
                    yield from _imports(read_python(source)[1], folder, helpers)


def _command_entry(node: Node, root: Path) -> Case:
    keys = node.mapping(_COMMAND_KEYS)
    if "builtin" in keys:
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
    if words[0] == sys.executable:
        words = ("python", *words[1:])
    name = keys["name"].text()
    if not re.fullmatch(r"[\w.+ -]+", name):
        raise keys["name"].error("a name is letters, digits, spaces and . _ + -")
    needs = [read_requirement(n) for n in keys.get("dependencies", Node(None, "")).items()]
    timeout = keys["timeout"].number(positive=True) if "timeout" in keys else 3600.0
    if runs_pytest(words):
        needs.append("pytest")
    if words[0] == "coverage":
        needs.append("coverage")
    return Case(
        name,
        "command",
        root,
        Header(
            timeout=timeout,
            self_contained="self-contained" in keys and keys["self-contained"].boolean(),
            parallel="parallel" in keys and keys["parallel"].boolean(),
        ),
        tuple(needs),
        # The second half is what `case_version` reads.
        hash=f"{digest(words, tree_digest(root))}-{digest(words, source_digest(root))}",
        argv=words,
    )


def runs_pytest(words: Sequence[str]) -> bool:
    return words[0] in ("pytest", "py.test") or ("-m", "pytest") in itertools.pairwise(words[:5])
