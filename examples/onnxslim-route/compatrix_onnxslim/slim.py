"""Simplifies the graph, and hands the file on."""

import onnx
import onnxslim

from compatrix_sdk import Job
from compatrix_sdk.graphs import GraphCase


def run(job: Job) -> None:
    graph = GraphCase(job)
    job.stage("export")
    slim = onnxslim.slim(onnx.load(graph.path))
    job.measure(nodes_removed=len(graph.proto.graph.node) - len(slim.graph.node))
    onnx.save(slim, job.handover / "slim.onnx")
