"""NVIDIA's cards, and which of them runs which code."""

import re
from collections.abc import Iterable

from compatrix.errors import suggest

#: Each compute capability of a desktop or server card, and the cards that have it.
CARDS = {
    "3.5": "K20, K40",
    "3.7": "K80",
    "5.0": "M10, GTX 750, GTX 750 Ti",
    "5.2": "M4, M40, M60, GTX 950, GTX 960, GTX 970, GTX 980, GTX 980 Ti",
    "6.0": "P100",
    "6.1": "P4, P40, P4000, P5000, P6000, Titan Xp, GTX 1050, GTX 1060, GTX 1070, GTX 1080",
    "7.0": "V100, V100S, Titan V",
    "7.5": "T4, T400, T1000, Titan RTX, RTX 4000, RTX 5000, RTX 6000, RTX 8000, GTX 1650, "
    "GTX 1660, RTX 2060, RTX 2070, RTX 2080",
    "8.0": "A100, A30, A800",
    "8.6": "A2, A10, A10G, A16, A40, A2000, A4000, A4500, A5000, A6000, RTX A2000, RTX A4000, "
    "RTX A4500, RTX A5000, RTX A6000, RTX 3050, RTX 3060, RTX 3070, RTX 3080, RTX 3090",
    "8.9": "L4, L20, L40, L40S, RTX 2000 Ada, RTX 4000 Ada, RTX 4500 Ada, RTX 5000 Ada, "
    "RTX 6000 Ada, RTX 4050, RTX 4060, RTX 4070, RTX 4080, RTX 4090",
    "9.0": "H100, H200, H20, H800, GH200",
    "10.0": "B100, B200, GB200",
    "10.3": "B300, GB300",
    "12.0": "RTX PRO 4000, RTX PRO 4500, RTX PRO 5000, RTX PRO 6000, RTX 5050, RTX 5060, "
    "RTX 5070, RTX 5080, RTX 5090",
    "12.1": "GB10, DGX Spark",
}
#: Those of NVIDIA's systems on a chip, which are known only by number.
_JETSON = ("5.3", "6.2", "7.2", "8.7", "11.0")
#: Words of a card's full name that say nothing of its capability.
_TRIMMINGS = re.compile(
    r"nvidia|geforce|tesla|quadro|ti|super|laptop|mobile|gpu|generation|blackwell|workstation"
    r"|server|edition|max|q|with|design|pcie|sxm\d?|nvl|hbm\de?|\d+gb|d"
)
_TARGET = re.compile(r"(sm|compute)_(\d+)(\d)([af]?)")


def _plain(name: str) -> str:
    words = re.split(r"[\s_-]+", name.lower())
    return "".join(word for word in words if not _TRIMMINGS.fullmatch(word)).removesuffix("ti")


def _by_name() -> dict[str, str]:
    capabilities = {}
    for capability, names in CARDS.items():
        for name in names.split(", "):
            capabilities[name] = capability
    return capabilities


def capability_of(card: str) -> str:
    """`7.5` for `T4`, `sm_75` and `7.5`. Raises ValueError, which says what would do."""
    number = re.fullmatch(r"(?:sm_?|compute_)(\d{1,2})(\d)[af]?|(\d{1,2})\.(\d)", card.lower())
    if number:
        capability = ".".join(filter(None, number.groups()))
        if capability not in (*CARDS, *_JETSON):
            raise ValueError(
                f"no known card has the compute capability {capability}; "
                f"there are {', '.join(CARDS)}"
            )
        return capability
    for name, capability in _by_name().items():
        if _plain(name) == _plain(card):
            return capability
    hint = suggest(card.upper(), _by_name())
    raise ValueError(f"unknown card {card!r}; give its compute capability, as in sm_86, or {hint}")


def card_text(card: str) -> str:
    """As in `T4 (sm_75)`."""
    target = "sm_" + capability_of(card).replace(".", "")
    if re.match(r"sm|compute|\d", card.lower()):
        return target
    return f"{card} ({target})"


def runs(capability: str, targets: Iterable[str]) -> bool:
    """Whether a card runs code that was compiled for these, such as `sm_80` and `compute_90a`.

    Machine code (`sm`) runs on later cards of its own major version, and PTX (`compute`) on any
    later card. The suffix `f` holds PTX to its major version too, and `a` either to one card.
    """
    card = tuple(map(int, capability.split(".")))
    for target in targets:
        match = _TARGET.fullmatch(target)
        assert match is not None
        built = (int(match[2]), int(match[3]))
        if match[4] == "a":
            fits = card == built
        elif match[4] == "f" or match[1] == "sm":
            fits = card[0] == built[0] and card >= built
        else:
            fits = card >= built
        if fits:
            return True
    return False
