"""What drivers and compilers print when the machine, and not the cell, is at fault."""

import pytest

from compatrix.sources.faults import machine_fault

ARENA = "BFCArena::AllocateRawInternal Failed to allocate memory for requested buffer of size"


@pytest.mark.parametrize(
    "text",
    [
        f"{ARENA} 6894977536",
        "RuntimeError: Triton Error [CUDA]: out of memory",
        "RuntimeError: Triton Error [CUDA]: device kernel image is invalid",
        "CUDA error: the provided PTX was compiled with an unsupported toolchain.",
        "CUDA error: CUBLAS_STATUS_NOT_INITIALIZED when calling `cublasCreate(handle)`",
        "StringNormalizer: Failed to construct locale with name:en_US.UTF-8",
        "cuDNN error: CUDNN_STATUS_NOT_INITIALIZED",
        "cpp_prefix.h:10:10: fatal error: 'omp.h' file not found",
    ],
)
def test_a_fault(text):
    assert machine_fault(f"before\n{text}\nafter") == text


@pytest.mark.parametrize(
    "text",
    [f"{ARENA} 18446744073709551360", "CUDA error: an illegal memory access was encountered"],
)
def test_a_finding(text):
    assert machine_fault(text) is None
