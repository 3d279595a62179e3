"""A report's script, and what can be told of it without running it."""

import ast
import builtins
import re
import sys
import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

_Node = TypeVar("_Node", bound=ast.AST)
_PRESENT = {*dir(builtins), "__file__", "_"}
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_FILE_NAME = re.compile(r"[\w./\\:~ -]*[\w-]\.[A-Za-z][A-Za-z0-9]{0,10}")
_WRITING = re.compile(r"(?i)(save|dump|write|export|tofile|to_csv|to_pickle)[\w.]*$")
_RANDOM = re.compile(r"\brand(n|int|om|perm|_like|n_like)?\b|default_rng\(\)|\.rvs\(")
_STRING_OR_COMMENT = re.compile(r"""("[^"\n]*"|'[^'\n]*')|#+ ?(.*)""")
_SEEDED = re.compile(r"seed|RandomState\(\w|default_rng\(\w")


@dataclass(frozen=True)
class Script:
    """Valid Python, taken from one or more of a report's blocks."""

    source: str
    tree: ast.Module
    #: The positions of the blocks that it was made from.
    blocks: tuple[int, ...] = ()
    #: It was typed at a prompt, which shows the value of each expression.
    interactive: bool = False
    #: The lines between and after its steps: what they printed, or code that is not valid Python.
    output: str = ""
    #: An earlier script of the report, which writes a file that this one reads.
    writer: "Script | None" = None
    #: The names that it left undefined, and that were given their customary meaning.
    assumed: tuple[str, ...] = ()

    @cached_property
    def modules(self) -> list[str]:
        """The third-party modules that it imports."""
        found = []
        for node in ast.walk(self.tree):
            if isinstance(node, ast.Import):
                found += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                found.append(node.module)
        tops = dict.fromkeys(name.partition(".")[0] for name in found)
        return [name for name in tops if name not in sys.stdlib_module_names]

    @cached_property
    def defined(self) -> set[str]:
        names = set()
        for node in ast.walk(self.tree):
            if isinstance(node, ast.alias):
                names.add(node.asname or node.name.partition(".")[0])
            elif isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
                names.add(node.id)
            elif isinstance(node, ast.arg):
                names.add(node.arg)
            elif isinstance(node, (*_DEFINITIONS, ast.ExceptHandler, ast.MatchAs)) and node.name:
                names.add(node.name)
        return names

    @cached_property
    def unbound(self) -> set[str]:
        """The names that it uses and never binds. An `import *` may supply them."""
        return {node.id for node in _all(self.tree, ast.Name)} - self.defined - _PRESENT

    @property
    def undefined(self) -> set[str]:
        return set() if "*" in self.defined else self.unbound

    @cached_property
    def calls(self) -> list[str]:
        """What it calls, as in `print` or `np.sum`."""
        return [ast.unparse(call.func) for call in _all(self.tree, ast.Call)]

    @cached_property
    def steps(self) -> set[str]:
        """Equal for a script, and the same one as it is typed again at a prompt."""
        steps = set()
        for node in self.tree.body:
            if not isinstance(node, ast.Import | ast.ImportFrom):
                steps.add(re.sub(r"^print\((.*)\)$", r"\1", ast.unparse(node)))
        return steps

    @cached_property
    def texts(self) -> list[str]:
        return [node.value for node in _all(self.tree, ast.Constant) if isinstance(node.value, str)]

    @property
    def file_names(self) -> list[str]:
        """The strings in it that look like the names of files."""
        return [text for text in dict.fromkeys(self.texts) if _FILE_NAME.fullmatch(text[:300])]

    @property
    def writes_files(self) -> bool:
        opens_to_write = "open" in self.calls and {"w", "wb"} & set(self.texts)
        return bool(opens_to_write) or any(_WRITING.search(call) for call in self.calls)

    @property
    def unused(self) -> list[str]:
        """The top-level functions and classes that nothing uses."""
        used = {node.id for node in _all(self.tree, ast.Name)}
        names = [node.name for node in self.tree.body if isinstance(node, _DEFINITIONS)]
        return [name for name in names if name not in used]

    @property
    def only_shows_versions(self) -> bool:
        """Issue forms ask for such a script, beside the one that shows the bug."""
        for call in self.calls:
            if not re.search(r"(print|show_\w+|platform|version)$", call):
                return False
        return bool(re.search(r"__version__|sys\.version|\.show_", self.source))

    @property
    def catches(self) -> bool:
        return bool(_all(self.tree, ast.ExceptHandler))

    @property
    def is_random(self) -> bool:
        code = without_comments(self.source)
        return bool(_RANDOM.search(code)) and not _SEEDED.search(code)

    @property
    def judges_itself(self) -> bool:
        """Whether a wrong value would make it exit with another status."""
        checks, shows = [], []
        for node in ast.walk(self.tree):
            match node:
                case ast.Assert() | ast.Raise():
                    checks.append(node.lineno)
                case ast.Call() if re.search(r"(assert\w*|\bexit)$", ast.unparse(node.func)):
                    checks.append(node.lineno)
                case ast.Call(ast.Name("print"), [*_, last]) if not isinstance(last, ast.Constant):
                    shows.append(node.lineno)
        # Checks that come before a printed value may be only of the set-up.
        return max(checks, default=0) > max(shows, default=0)


def parse(source: str) -> ast.Module:
    """Raises SyntaxError for all that Python cannot read."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except (ValueError, RecursionError, MemoryError) as error:
        raise SyntaxError(str(error)) from None


def read_script(
    source: str, blocks: tuple[int, ...] = (), *, interactive: bool = False
) -> Script | None:
    try:
        tree = parse(source)
    except SyntaxError:
        return None
    if all(is_remark(node) for node in tree.body) and not (interactive and tree.body):
        return None
    return Script(source, tree, blocks, interactive)


def without_comments(source: str) -> str:
    return _STRING_OR_COMMENT.sub(r"\1", source)


def comment_of(line: str) -> str:
    return "".join(comment for _, comment in _STRING_OR_COMMENT.findall(line))


def is_remark(node: ast.stmt) -> bool:
    """`numpy==1.26` and `AssertionError: wrong` are valid Python too."""
    if isinstance(node, ast.Expr):
        return not _all(node, ast.Call)
    return isinstance(node, ast.AnnAssign) and node.value is None


def _all(tree: ast.AST, kind: type[_Node]) -> list[_Node]:
    return [node for node in ast.walk(tree) if isinstance(node, kind)]
