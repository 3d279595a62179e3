"""A torchvision model with seeded weights, on pictures through its own transform."""

import difflib

import torch
from _blocked import Blocked
from _samples import PICTURES, picture
from _seeded import enliven
from torchvision import models

NAME = ""

# An upgrade may change the processor too, so each side of a comparison makes its own inputs.
OWN_INPUTS = True


def task():
    """`classification`, `segmentation`, `video`, `detection` and so on."""
    names = models.list_models()
    if NAME not in names:
        close = ", ".join(difflib.get_close_matches(NAME, names)) or "none"
        raise Blocked(f"this torchvision has no model named {NAME}; the nearest are: {close}")
    parts = models.get_model_builder(NAME).__module__.split(".")
    found = parts[2] if len(parts) > 3 else "classification"
    if found not in ("classification", "segmentation", "video"):
        raise Blocked(f"seeded weights prove nothing of a model for {found}; load trained ones")
    return found


def model():
    # A segmentation model would download the weights of its backbone.
    settings = {"weights_backbone": None} if task() == "segmentation" else {}
    return enliven(models.get_model(NAME, **settings), *next(inputs()))


def inputs():
    is_video = task() == "video"
    transform = next(iter(models.get_model_weights(NAME))).transforms()
    for sizes in PICTURES:
        pictures = [picture(*size).resize(sizes[0][::-1]) for size in sizes]
        yield (torch.stack([transform(clip(one) if is_video else one) for one in pictures]),)


def clip(still):
    """Sixteen frames, in which the camera pans."""
    pixels = torch.frombuffer(bytearray(still.tobytes()), dtype=torch.uint8)
    frame = pixels.reshape(still.height, still.width, 3).permute(2, 0, 1)
    return torch.stack([frame.roll(3 * number, 2) for number in range(16)])
