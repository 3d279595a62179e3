"""Finding cases, and telling what each is and needs without running it."""

import ast
import itertools
import re
import shlex
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from compatrix.config import kinds, model_files
from compatrix.config.by_name import names
from compatrix.config.header import read_header, read_requirement, read_settings
from compatrix.config.kinds import read_python
from compatrix.config.nodes import ABSENT, Node
from compatrix.config.paths import locate, shipped
from compatrix.config.real_inputs import with_real_inputs
from compatrix.errors import InputError, suggest
from compatrix.model.case import Case, Header
from compatrix.model.names import WELL_KNOWN, requirement_name
from compatrix.system.hashing import digest
from compatrix.system.redact import masked_data
from compatrix.system.trees import command_digests, litter_digest, tree_digest

SUFFIXES = (".py", *model_files.SUFFIXES)
_COMMAND_KEYS = ("name", "run", "dependencies", "timeout", "self-contained", "parallel", "builtin")


def builtin_cases() -> list[Case]:
    return _folder(shipped("smoke"))


def read_cases(nodes: Sequence[Node], root: Path, *, offline: bool = False) -> tuple[Case, ...]:
    """With `offline`, a model by name is only that name, and its hash is empty."""
    found: dict[str, Case] = {}
    for node in nodes:
        for case in _entry(node, root, offline):
            if case.kind == "script":
                kinds.refuse_idle_script(case)
            other = found.setdefault(case.name, case)
            if other.pinned != case.pinned:
                raise node.error(f"a run has one form of a model, and {other.pinned} is another")
            if (other.path, other.argv) != (case.path, case.argv):
                raise node.error(f"two cases are named {case.name!r}: {other.path} and {case.path}")
    return tuple(found.values())


def _entry(node: Node, root: Path, offline: bool) -> list[Case]:
    if isinstance(node.value, dict):
        return [_command_entry(node, root)]
    text = node.text()
    if text.startswith("builtin:"):
        return [_builtin(text.removeprefix("builtin:").strip(), node)]
    if names.is_model_name(text):
        try:
            return [_named_model(names.parse(text), offline)]
        except InputError as error:
            raise node.error(f"{text}: {error}") from None
    path = locate(node, root)
    if not path.is_dir():
        path = model_files.as_named(root / Path(text).expanduser())
        if path.suffix not in SUFFIXES:
            raise node.error(f"{text} is not a case: expected a folder, or {', '.join(SUFFIXES)}")
        return [read_case(path)]
    cases = _folder(path)
    if cases:
        return cases
    raise node.error(f"the folder {text} holds no .py case and no model file")


def _builtin(name: str, node: Node) -> Case:
    files = {path.stem: path for path in sorted(shipped("smoke").glob("[!_]*.py"))}
    if name not in files:
        raise node.error(f"no built-in case is named {name!r}; {suggest(name, files)}")
    return read_case(files[name])


def _named_model(name: names.ModelName, offline: bool) -> Case:
    if offline:
        return Case(name.case, "model", Path(name.stem), pinned=str(name))
    # A noxfile reads a matrix before compatrix's dependencies are installed.
    from compatrix.config.by_name import reading

    model = reading.resolve(name)
    case = read_case(model.path)
    # The part before a dash is not compared between rows, but is there for whoever reads one.
    pinned_hash = "-".join(filter(None, [model.name.revision, case.hash]))
    return replace(
        case, name=name.case, hash=pinned_hash, pinned=str(model.name), download=model.download
    )


def _folder(folder: Path) -> list[Case]:
    paths = sorted(folder.glob("[!_.]*"))
    chosen = []
    for path in paths:
        if path.suffix in (".py", ".onnx"):
            chosen.append(path)
    for path in paths:
        # Beside NAME.py or NAME.onnx, a saved file of that name is what that case made.
        if path.stem not in {one.stem for one in chosen} and model_files.stands_alone(path):
            chosen.append(path)
    cases = [read_case(path) for path in sorted(chosen)]
    # A module or a model that a case uses is not itself a case.
    used: set[Path] = set()
    for case in cases:
        used.update(case.files)
    own = []
    for case in cases:
        if case.kind == "model" or case.path not in used:
            own.append(case)
    return own


def read_case(path: Path) -> Case:
    if path.suffix in model_files.SUFFIXES:
        case = _model_file(path)
        if path.suffix in (".onnx", ".ort"):
            return with_real_inputs(case)
        return case
    source, tree = read_python(path)
    functions = kinds.functions_of(tree, path.parent)
    kind = kinds.kind_of(tree, functions, path)
    header = read_header(source, str(path), kind)
    if kind != "script":
        kinds.refuse_unused_options(header, functions, path)
    helpers: dict[Path, None] = {}
    imports = tuple(dict.fromkeys(_third_party(_imports(tree), path.parent, helpers)))
    needs = header.dependencies
    if needs is None:
        needs = tuple(WELL_KNOWN[module] for module in imports if module in WELL_KNOWN)
        # torch's compiler imports setuptools, and older releases do not declare it.
        if "torch" in needs and re.search(r"compile|_dynamo|_inductor|cpp_extension", source):
            needs += ("setuptools",)
    files = tuple(file for file in (*helpers, *_declared_files(header, path)) if file != path)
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


def _model_file(path: Path) -> Case:
    kind = "graph" if path.suffix == ".onnx" else "file"
    model_files.require_readable(path)
    settings = path.with_suffix(".toml")
    header = read_settings(settings, kind) if settings.is_file() else Header()
    kinds.refuse_unused_options(header, {}, settings)
    helpers: dict[Path, None] = {}
    imports = dict.fromkeys(_third_party(model_files.pickled_modules(path), path.parent, helpers))
    needs = (*model_files.NEEDS[path.suffix], *(header.dependencies or ()))
    # The settings may hold one of them to a version.
    stated = {requirement_name(need) for need in needs}
    for module in imports:
        if module in WELL_KNOWN and WELL_KNOWN[module] not in stated:
            needs += (WELL_KNOWN[module],)
    companions = model_files.companions(path)
    found = dict.fromkeys([*companions, *helpers, *_declared_files(header, path)])
    files = tuple(file for file in found if file != path)
    return Case(path.stem, kind, path, header, needs, files, _hash(tree_digest(path), files))


def _declared_files(header: Header, path: Path) -> list[Path]:
    return [model_files.as_named(path.parent / Path(name).expanduser()) for name in header.files]


def _hash(source: str, files: Sequence[Path]) -> str:
    # That line says how long a row is kept, and nothing about what is tested.
    source = source.replace("# self-contained = true\n", "")
    return digest(source, [(file.name, tree_digest(file, declared=True)) for file in files])


def _imports(tree: ast.Module) -> list[str]:
    """The modules that it imports by their absolute names, in the order of its lines."""
    statements = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            statements.append(node)
    modules = []
    for statement in sorted(statements, key=lambda node: node.lineno):
        if isinstance(statement, ast.Import):
            modules += [alias.name for alias in statement.names]
        elif statement.module and not statement.level:
            modules.append(statement.module)
    return modules


def _third_party(modules: Sequence[str], folder: Path, helpers: dict[Path, None]) -> Iterator[str]:
    """Those that have to be installed. Local ones are followed, and added to `helpers`."""
    for dotted in modules:
        module = dotted.partition(".")[0]
        file, package = folder / f"{module}.py", folder / module
        local = package if (package / "__init__.py").exists() else file
        if not local.exists():
            if module not in sys.stdlib_module_names:
                yield module
        elif local not in helpers:
            helpers[local] = None
            for source in sorted(local.rglob("*.py")) if local.is_dir() else [local]:
                yield from _third_party(_imports(read_python(source)[1]), folder, helpers)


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
    needs = [read_requirement(n) for n in keys.get("dependencies", ABSENT).items()]
    timeout = keys["timeout"].number(positive=True) if "timeout" in keys else 3600.0
    if runs_pytest(words):
        needs.append("pytest")
    if words[0] == "coverage":
        needs.append("coverage")
    self_contained = "self-contained" in keys and keys["self-contained"].boolean()
    return Case(
        name,
        "command",
        root,
        Header(
            timeout=timeout,
            self_contained=self_contained,
            parallel=keys["parallel"].boolean() if "parallel" in keys else None,
        ),
        tuple(needs),
        hash=command_hash(words, root, self_contained),
        argv=words,
    )


def command_hash(words: Sequence[str], root: Path, self_contained: bool) -> str:
    every_file, source = command_digests(root)
    if self_contained:
        every_file = digest(every_file, litter_digest(root))
    # What `case_version` reads. It has to come out the same from a row's masked command.
    version = digest(masked_data(words), source)
    return f"{digest(words, every_file)}-{version}"


def runs_pytest(words: Sequence[str]) -> bool:
    return words[0] in ("pytest", "py.test") or ("-m", "pytest") in itertools.pairwise(words[:5])
