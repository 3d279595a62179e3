"""A pretrained timm model, on pictures through its own transform, in three sizes of batch."""

import torch
import timm
from _repository import REPOSITORY, REVISION, downloaded
from _samples import PICTURES, picture

# An upgrade may change the processor too, so each side of a comparison makes its own inputs.
OWN_INPUTS = True


def model():
    downloaded()
    return timm.create_model(f"hf-hub:{REPOSITORY}@{REVISION}", pretrained=True)


def inputs():
    transform = timm.data.create_transform(**timm.data.resolve_data_config({}, model=model()))
    for sizes in PICTURES:
        yield (torch.stack([transform(picture(*size)) for size in sizes]),)
