"""With no negative coordinates, a traced batched_nms matches eager at every box count:
a healthy control (prompted by detectron2#5485)."""

import inspect
import io

import onnxruntime as ort
import torch
from torchvision.ops import batched_nms


class Head(torch.nn.Module):
    def forward(self, boxes, class_scores):
        scores, labels = class_scores.max(dim=1)
        return batched_nms(boxes, scores, labels, 0.5)


def proposals(count):
    # Whole-number corners and distinct scores keep rounding and ties out of the result.
    corner = torch.randint(0, 60, (count, 2))
    boxes = torch.cat([corner, corner + torch.randint(20, 50, (count, 2))], dim=1).float()
    return boxes, torch.randperm(count * 3).reshape(count, 3).float() + 1


torch.manual_seed(0)
head = Head().eval()
# Older releases have only the TorchScript exporter, and no switch for it.
options = {"dynamo": False} if "dynamo" in inspect.signature(torch.onnx.export).parameters else {}
problems = []
for traced_count in (20, 1500):
    stream = io.BytesIO()
    torch.onnx.export(
        head,
        proposals(traced_count),
        stream,
        opset_version=17,
        input_names=["boxes", "scores"],
        output_names=["kept"],
        dynamic_axes={"boxes": {0: "n"}, "scores": {0: "n"}, "kept": {0: "k"}},
        **options,
    )
    session = ort.InferenceSession(stream.getvalue(), providers=["CPUExecutionProvider"])
    for count in (0, 1, 20, 300, 1001, 3000):
        boxes, scores = proposals(count)
        want = head(boxes, scores).tolist()
        try:
            got = session.run(None, {"boxes": boxes.numpy(), "scores": scores.numpy()})[0].tolist()
        except Exception as error:
            problems.append(f"traced on {traced_count}, run on {count}: {error}")
            continue
        if got != want:
            problems.append(
                f"traced on {traced_count}, run on {count}: kept {len(got)}, eager {len(want)}"
            )
assert not problems, "; ".join(problems)
