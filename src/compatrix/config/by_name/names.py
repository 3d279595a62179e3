"""How a model is named."""

import re
from dataclasses import dataclass
from pathlib import PurePosixPath

from compatrix.errors import InputError

COMMIT = re.compile(r"[0-9a-f]{40}")
REMOTE_CODE = "+remote-code"
_FORMS = {
    "hf": "hf:ORG/NAME or hf:ORG/NAME/PATH.onnx, with an optional @REVISION",
    "timm": "timm:NAME, as in timm:resnet18 or timm:resnet18.a1_in1k",
    "torchvision": "torchvision:NAME, as in torchvision:resnet18",
}
_PART = r"\w[\w.-]*"
_FILE = r"(?:/(?P<file>(?:[^/@]+/)*[^/@]+\.(?:onnx|ort)))"
_REVISION = r"(?:@(?P<revision>[\w.+/-]+))"
_PATTERNS = {
    "hf": (
        # As the Hub's own file system spells it.
        rf"(?P<model>{_PART}/{_PART})@(?P<revision>refs/\w+/[\w.-]+|[\w.+-]+){_FILE}",
        rf"(?P<model>{_PART}/{_PART}){_FILE}?{_REVISION}?",
        rf"(?P<model>{_PART}){_REVISION}?",
    ),
    "timm": (rf"(?P<model>{_PART}){_REVISION}?",),
    "torchvision": (r"(?P<model>\w+)",),
}


@dataclass(frozen=True)
class ModelName:
    #: `hf`, `timm` or `torchvision`.
    library: str
    model: str
    #: A model file in the repository.
    file: str = ""
    revision: str = ""
    trusts_remote_code: bool = False

    @property
    def case(self) -> str:
        """The name of its rows, which is the same at every revision."""
        return f"{self.library}:{self.model}/{self.file}".removesuffix("/")

    @property
    def stem(self) -> str:
        """For the file that holds it. The prefix keeps it from hiding a package of that name."""
        return re.sub(r"\W", "_", f"{self.library}_{self.model.rpartition('/')[2]}")

    def __str__(self) -> str:
        text = f"{self.case}@{self.revision}" if self.revision else self.case
        if self.trusts_remote_code:
            return text + REMOTE_CODE
        return text


def companion(case: str, what: str) -> str:
    """Where a case's `inputs` or `outputs` go. Nothing can be put beside a file on the Hub."""
    if is_model_name(case):
        return f"{PurePosixPath(case).stem}.{what}.npz, beside what `compatrix init {case}` writes"
    return f"{case}.{what}.npz"


def is_model_name(text: str) -> bool:
    return text.startswith(tuple(f"{library}:" for library in _FORMS))


def parse(text: str) -> ModelName:
    library, _, rest = text.partition(":")
    for pattern in _PATTERNS[library]:
        match = re.fullmatch(pattern, rest.strip().removesuffix(REMOTE_CODE), re.ASCII)
        if match:
            parts = match.groupdict("")
            file, revision = parts.get("file", ""), parts.get("revision", "")
            return ModelName(library, parts["model"], file, revision, rest.endswith(REMOTE_CODE))
    raise InputError(f"not the name of a model; expected {_FORMS[library]}")
