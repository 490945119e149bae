"""Times a training step of GPT-2 small in FP32, on cuBLAS and then on the preloaded library."""

import argparse
import copy
import json
import os
import statistics
import subprocess
import sys
import time

import torch
from transformers import GPT2Config, GPT2LMHeadModel

SEQUENCES, LENGTH = 8, 1024
WARM_STEPS, TIMED_STEPS = 3, 9


def find_loss(model: torch.nn.Module, tokens: torch.Tensor) -> torch.Tensor:
    # The model's own loss would round FP64 logits to FP32.
    logits = model(tokens[:, :-1]).logits
    return torch.nn.functional.cross_entropy(logits.flatten(0, 1), tokens[:, 1:].flatten())


def find_gradient(model: torch.nn.Module, batches: tuple[torch.Tensor, ...]) -> torch.Tensor:
    for tokens in batches:
        (find_loss(model, tokens) / len(batches)).backward()
    return torch.nn.utils.parameters_to_vector(weights.grad for weights in model.parameters())


def find_error(model: torch.nn.Module, tokens: torch.Tensor) -> float:
    exact = find_gradient(copy.deepcopy(model).double(), tokens.split(1))  # singly, to save memory
    return float((find_gradient(model, (tokens,)) - exact).norm() / exact.norm())


def time_step_s(
    model: torch.nn.Module, optimizer: torch.optim.Optimizer, tokens: torch.Tensor
) -> float:
    torch.cuda.synchronize()
    start_s = time.perf_counter()
    optimizer.zero_grad()
    find_loss(model, tokens).backward()
    optimizer.step()
    torch.cuda.synchronize()
    return time.perf_counter() - start_s


def measure() -> dict[str, float]:
    torch.manual_seed(0)
    config = GPT2Config(attn_pdrop=0.0, embd_pdrop=0.0, resid_pdrop=0.0, use_cache=False)
    model = GPT2LMHeadModel(config).cuda()
    tokens = torch.randint(config.vocab_size, (SEQUENCES, LENGTH + 1)).cuda()
    error = find_error(model, tokens)
    optimizer = torch.optim.AdamW(model.parameters())
    times_s = [time_step_s(model, optimizer, tokens) for _ in range(WARM_STEPS + TIMED_STEPS)]
    return {"time_s": statistics.median(times_s[WARM_STEPS:]), "error": error}


def measure_with(preload: str) -> dict[str, float]:
    environment = os.environ | {"LD_PRELOAD": preload, "NVIDIA_TF32_OVERRIDE": "0"}
    command = [sys.executable, __file__]
    return json.loads(subprocess.check_output(command, env=environment).splitlines()[-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", nargs="?", help="libgemmlab_blas.so; without it, one run's JSON")
    library = parser.parse_args().library
    if not torch.cuda.is_available():
        sys.exit("PyTorch finds no GPU")
    if library is None:
        print(json.dumps(measure()))
        return
    if not os.path.isfile(library):  # the loader would go on without it
        sys.exit(f"{library} does not exist: run make lib")
    results = {"cuBLAS": measure_with(""), "preloaded": measure_with(library)}
    print(f"A training step of GPT-2 small on the {torch.cuda.get_device_name()}\n")
    print(f"{'':10}{'ms':>8}{'times cuBLAS':>14}{'error':>10}")
    for name, result in results.items():
        ratio = results["cuBLAS"]["time_s"] / result["time_s"]
        print(f"{name:10}{1e3 * result['time_s']:8.1f}{ratio:14.2f}{result['error']:10.1e}")


if __name__ == "__main__":
    main()
