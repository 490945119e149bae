"""CuPy's FP32 products from four threads, checked against FP64."""

from concurrent.futures import ThreadPoolExecutor

import cupy


def make_inputs():
    shapes = [(1536, 1024), (1024, 1024), (12, 512, 512)]
    generator = cupy.random.default_rng()
    return [generator.standard_normal(shape, dtype=cupy.float32) for shape in shapes]


def multiply(x, weights, stack):
    return [x @ weights, x.dot(weights.T), stack @ stack]


def check(results, inputs):
    for result, exact in zip(results, multiply(*[one.astype(float) for one in inputs])):
        assert ((result - exact) ** 2).sum() / (exact**2).sum() < 3e-7**2


def work_alone(_):
    with cupy.cuda.Stream(non_blocking=True):
        inputs = make_inputs()
        check(multiply(*inputs), inputs)


with ThreadPoolExecutor(4) as pool:
    list(pool.map(work_alone, range(4)))
