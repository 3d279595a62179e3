"""A recipe folder, as far as it can be read without rendering it."""

import re
from dataclasses import dataclass
from pathlib import Path

from compatrix.config.paths import recipe_folder
from compatrix.errors import InputError
from compatrix.system.files import read_text
from compatrix.system.hashing import digest
from compatrix.system.trees import tree_digest

_LOCAL_SOURCE = re.compile(
    r"""(?m)^[ \t-]*(?:path|git_url|git|url):[ \t]*["']?(?:file://)?"""
    r"(?:\$?\{\{[^}\n]*RECIPE_DIR[^}\n]*\}\}/)?"
    r"""([^\n"'#]+)"""
)


@dataclass(frozen=True)
class Recipe:
    """A recipe as it is written. `rendering.plan` says what it means for a cell."""

    #: meta.yaml, or recipe.yaml.
    file: Path
    text: str
    #: The folders and files on this machine that it names plainly as its source. Rendering may
    #: read them, so they are hashed before it.
    sources: tuple[Path, ...]
    #: Changes with the recipe, its patches, its local sources and its feedstock's variants.
    hash: str

    @property
    def folder(self) -> Path:
        return self.file.parent

    @property
    def name(self) -> str:
        folder = self.folder.parent if self.folder.name == "recipe" else self.folder
        return folder.name.removesuffix("-feedstock")

    @property
    def is_v1(self) -> bool:
        """Whether it is for rattler-build."""
        return self.file.name == "recipe.yaml"

    @property
    def configs(self) -> list[Path]:
        """Its own variant configs. The later wins."""
        files = [self.folder / "conda_build_config.yaml"]
        if self.is_v1:
            files.append(self.folder / "variants.yaml")
        return [file for file in files if file.exists()]

    @property
    def selects_by_python(self) -> bool:
        """Whether a selector or a template reads the Python of the variant."""
        selector = r"(?:#\s*\[|\{[{%])[^\n]*?\b(?:py(?:[23]k|\d*)|PY_VER|CONDA_PY)\b(?<!\.py)"
        return bool(re.search(rf"{selector}|\bmatch\(\s*python\s*,|\bif: .*\bpython\b", self.text))

    def is_named(self, name: str) -> bool:
        """Whether it gives a package this name, plainly or through a variable called `name`."""
        pattern = rf"""(?m)\bname *[:=] *["']?{re.escape(name)}["']? *($|[#%,}}])"""
        return bool(re.search(pattern, self.text))

    def mentions(self, word: str) -> bool:
        """Whether the recipe or one of its scripts names a variant key or a package."""
        scripts = (read_text(path) for path in sorted(self.folder.glob("*.sh")))
        pattern = re.compile(rf"(?m)^[^#\n]*(?:#\s*\[.*)?(?<![\w-]){re.escape(word)}(?![\w-])")
        return any(map(pattern.search, (self.text, *scripts)))

    def may_read(self, key: str) -> bool:
        """Whether its text names a variant key, in any of its spellings."""
        # `compiler("cxx")` reads cxx_compiler and cxx_compiler_version.
        implied = re.fullmatch(r"\w+_(compiler|stdlib)(_version)?", key)
        if implied and self.mentions(implied[1]):
            return True
        return self.mentions(key) or self.mentions(key.replace("_", "-"))

    def uses(self, key: str) -> bool:
        """Whether a variant key means something to it, or to its feedstock."""
        configs = [*self.folder.glob("*.yaml"), *self.folder.parent.glob(".ci_support/*.yaml")]
        defined = (re.search(rf"(?m)^{key}:", read_text(file)) for file in configs)
        return self.may_read(key) or any(defined)


def find_recipe(path: Path) -> Path:
    """The recipe's folder, given that, its file or its feedstock."""
    folder = recipe_folder(path)
    if not folder:
        raise InputError(f"{path}: no meta.yaml or recipe.yaml is there")
    return folder.resolve()


def read_recipe(folder: Path) -> Recipe:
    file = folder / ("meta.yaml" if (folder / "meta.yaml").exists() else "recipe.yaml")
    text = read_text(file)
    named = ((folder / found.strip()).resolve() for found in _LOCAL_SOURCE.findall(text))
    sources = tuple(dict.fromkeys(path for path in named if path.exists()))
    trees = [folder, *sources, *sorted(folder.parent.glob(".ci_support/*.yaml"))]
    return Recipe(file, text, sources, digest([tree_digest(tree) for tree in trees]))
