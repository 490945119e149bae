"""The speed and the worst error of tensor-core mode beside cuBLAS FP32, on wide-range inputs."""

import argparse
import ctypes
import os
import statistics
import sys
import time
from collections.abc import Callable, Iterator

import torch

BURSTS = 9
LEAST_CALLS, MOST_CALLS = 3, 200  # in a burst
MATH_TENSOR_CORES = 1  # as in gemmlab.h


class Library:
    def __init__(self, path: str) -> None:
        self.functions = ctypes.CDLL(path)
        self.functions.gemmlab_last_error.restype = ctypes.c_char_p
        self.recomputed = torch.zeros(1, dtype=torch.int64)
        self.handle = ctypes.c_void_p()
        self.call("create", ctypes.byref(self.handle))
        self.call("set_math_mode", self.handle, MATH_TENSOR_CORES)
        self.call("count_recomputed", self.handle, ctypes.c_void_p(self.recomputed.data_ptr()))

    def call(self, name: str, *arguments: object) -> None:
        if getattr(self.functions, f"gemmlab_{name}")(*arguments) != 0:
            sys.exit(self.functions.gemmlab_last_error().decode())

    def multiply(self, a: torch.Tensor, b: torch.Tensor, c: torch.Tensor) -> None:
        """The matrices are square and row-major, so BLAS gets the transposed product."""
        side = len(c)
        one, zero = (ctypes.byref(ctypes.c_float(value)) for value in (1, 0))
        at_a, at_b, at_c = (ctypes.c_void_p(matrix.data_ptr()) for matrix in (a, b, c))
        self.call("sgemm", self.handle, 0, 0, side, side, side,
                  one, at_b, side, at_a, side, zero, at_c, side)


def make_cases(side: int) -> Iterator[tuple[str, torch.Tensor, torch.Tensor]]:
    def uniform() -> torch.Tensor:
        return 2 * torch.rand(side, side) - 1

    def lognormal() -> torch.Tensor:
        return (2 * torch.randn(side, side)).exp() * uniform().sign()

    def special() -> torch.Tensor:
        matrix = uniform()
        matrix.diagonal()[::40] = torch.inf
        matrix.diagonal()[20::40] = torch.nan
        return matrix

    index = torch.arange(side, dtype=torch.float32)
    distance = (index[:, None] - index).abs()
    gaussian = (-distance**2 / 200).exp()
    triangular = (-distance / 20).exp().tril()
    scales = (index % 31 - 15).exp2()
    yield "uniform", uniform(), uniform()
    yield "normal", torch.randn(side, side), torch.randn(side, side)
    yield "Gaussian band", gaussian, gaussian
    yield "triangular", triangular, triangular
    yield "scaled along k", uniform() * scales, uniform() / scales[:, None]
    yield "lognormal", lognormal(), lognormal()
    yield "Inf or NaN", special(), special()


def find_error(a: torch.Tensor, b: torch.Tensor, c: torch.Tensor) -> float:
    """The worst element's, in units of 2^-24 of its sum of |a * b|."""
    exact = a.double() @ b.double()
    magnitudes = a.double().abs() @ b.double().abs()
    counts = magnitudes.isfinite() & (magnitudes >= 2.0**-100)
    return float(((c - exact).abs() / magnitudes)[counts].max()) * 2**24


def time_s(multiply: Callable[[], object], side: int) -> float:
    """Small products get more calls, or the wait for the first launch would count."""
    calls = min(max(LEAST_CALLS * 4096**3 // side**3, LEAST_CALLS), MOST_CALLS)
    times_s = []
    for _ in range(BURSTS):
        torch.cuda.synchronize()
        start_s = time.perf_counter()
        for _ in range(calls):
            multiply()
        torch.cuda.synchronize()
        times_s.append((time.perf_counter() - start_s) / calls)
    return statistics.median(times_s)


def measure(library: Library, name: str, a: torch.Tensor, b: torch.Tensor) -> None:
    theirs, ours = a @ b, torch.full_like(a, 1e30)
    library.recomputed.zero_()
    library.multiply(a, b, ours)
    repeated = int(library.recomputed) / len(a) ** 3
    for test in (torch.isnan, torch.isposinf, torch.isneginf):
        if not torch.equal(test(ours), test(theirs)):
            sys.exit(f"{name}: Inf and NaN are not where cuBLAS has them")
    errors = f"{find_error(a, b, ours):10.1f}{find_error(a, b, theirs):16.1f}"
    cublas_s = time_s(lambda: torch.mm(a, b, out=theirs), len(a))
    ratio = cublas_s / time_s(lambda: library.multiply(a, b, ours), len(a))
    print(f"{name:16}{repeated:9.1%}{ratio:14.2f}{errors}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", help="libgemmlab.so")
    parser.add_argument("--side", type=int, default=4096,
                        help="M, N and K; below 2048, Python's own time counts")
    options = parser.parse_args()
    os.environ["NVIDIA_TF32_OVERRIDE"] = "0"
    if not torch.cuda.is_available():
        sys.exit("PyTorch finds no GPU")
    torch.set_default_device("cuda")
    torch.manual_seed(0)
    library = Library(options.library)
    print(f"{options.side}³ on the {torch.cuda.get_device_name()}\n")
    print(f"{'inputs':16}{'repeated':>9}{'times cuBLAS':>14}{'error':>10}{'error of cuBLAS':>16}")
    for case in make_cases(options.side):
        measure(library, *case)


if __name__ == "__main__":
    main()
