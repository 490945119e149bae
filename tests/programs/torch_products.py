"""PyTorch's FP32 products from four threads, and then in a graph, checked against FP64."""

from concurrent.futures import ThreadPoolExecutor

import torch


def make_inputs():
    shapes = [(1536, 1024), (1024, 1024), (1024,), (12, 512, 512)]
    return [torch.randn(shape, device="cuda") for shape in shapes]


def multiply(x, weights, bias, stack):
    return [x @ weights, torch.nn.functional.linear(x, weights, bias), stack @ stack.mT]


def check(results, inputs):
    for result, exact in zip(results, multiply(*[one.double() for one in inputs])):
        assert (result - exact).norm() / exact.norm() < 3e-7


def work_alone(_):
    with torch.cuda.stream(torch.cuda.Stream()):
        inputs = make_inputs()
        check(multiply(*inputs), inputs)


with ThreadPoolExecutor(4) as pool:
    list(pool.map(work_alone, range(4)))

sources = make_inputs()
check(multiply(*[one.double() for one in sources]), sources)  # cuBLAS cannot start in a capture
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    captured = multiply(*[one.clone() for one in sources])
for _ in range(3):
    for source in sources:
        source.normal_()
    graph.replay()
    check(captured, sources)
