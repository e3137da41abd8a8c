"""Compiles, for a GPU that need not be here, the kernel launches that our models can cause.

Prints a report on each. Arguments are the capabilities, such as 80.
"""

import json
import sys

import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from pfnrt_kernels import (
    attention,
    cell_attention,
    finish_cells,
    inducing_attention,
    linear,
    merge,
    query_gate,
    residual_norm,
)
from pfnrt_kernels.device import Device

MODULES = (
    attention,
    linear,
    merge,
    cell_attention,
    finish_cells,
    inducing_attention,
    query_gate,
    residual_norm,
)
TYPES = {torch.float32: "fp32", torch.float16: "fp16", torch.bfloat16: "bf16"}
# By capability, from the table of technical specifications in CUDA's programming guide.
SHARED_BYTES = {80: 163 << 10, 86: 99 << 10, 89: 99 << 10, 90: 227 << 10}


class Compiler:
    """Takes a kernel's place, and compiles each launch with the hints that Triton would infer."""

    def __init__(self, kernel, capability, reports):
        self.kernel, self.target, self.reports = kernel, GPUTarget("cuda", capability, 32), reports

    def __getitem__(self, grid):
        return self.compile

    def compile(self, *arguments, **options):
        signature, constants, hints = {}, {}, {}
        for parameter, value in zip(self.kernel.params, arguments, strict=True):
            if parameter.is_constexpr or value is None:
                signature[parameter.name], constants[parameter.name] = "constexpr", value
            elif isinstance(value, float):
                signature[parameter.name] = "fp32"
            else:
                pointer = isinstance(value, torch.Tensor)
                signature[parameter.name] = f"*{TYPES[value.dtype]}" if pointer else "i32"
                if pointer or (value % 16 == 0 and not parameter.do_not_specialize):
                    hints[parameter.num,] = [["tt.divisibility", 16]]
        key = repr((signature, constants, options))
        if key not in self.reports:
            source = ASTSource(self.kernel, signature, constants, hints)
            compiled = triton.compile(source, self.target, options)
            self.reports[key] = {
                "capability": self.target.arch,
                "kernel": self.kernel.__name__,
                "type": TYPES[arguments[0].dtype],
                "constants": constants,
                "stages": options.get("num_stages"),
                "shared": compiled.metadata.shared,
                "tensor_cores": any(op in compiled.asm["ptx"] for op in ("mma.sync", "wgmma.")),
            }


def launch_attention(width, heads, dtype, rows, split):
    tokens = torch.empty(1, 200, width, dtype=dtype)
    known = tokens[:, : None if split else 9].unflatten(2, (heads, -1)).transpose(1, 2)
    attention.attention(tokens[:, :rows], known, known)


def launch_linear(inputs, outputs, dtype, rows):
    weight = torch.empty(inputs, outputs, dtype=dtype)
    linear.linear(weight.new_empty(rows, inputs), weight, weight[0])


def launch_largest_tiles(dtype):
    """Those of the paper's size, which come closest to a device's shared memory."""
    launch_attention(512, 4, dtype, rows=100, split=False)
    launch_linear(512, 512, dtype, rows=100)


def launch_the_rest():
    """Every other branch of every kernel, and the sizes that are not powers of two."""
    launch_attention(512, 4, torch.bfloat16, rows=100, split=True)
    launch_attention(512, 4, torch.float16, rows=1, split=True)
    launch_attention(96, 3, torch.float16, rows=100, split=False)
    launch_attention(96, 4, torch.float16, rows=1, split=False)
    launch_attention(96, 3, torch.float32, rows=100, split=True)
    launch_linear(512, 512, torch.bfloat16, rows=1)
    launch_linear(101, 96, torch.float32, rows=100)
    launch_linear(192, 10, torch.float32, rows=1)
    for dtype in TYPES:
        launch_rowwise(96 if dtype == torch.float32 else 512, dtype)


def launch_rowwise(width, dtype):
    tokens, gain = torch.empty(1, width, dtype=dtype), torch.empty(width)
    residual_norm.residual_norm(tokens, gain, gain, dtype, tokens)
    update = None if dtype == torch.float32 else tokens
    residual_norm.residual_norm(tokens.float(), gain, gain, dtype, update)


def launch_for_cells(dtype, width=128, heads=8, inducing=128, rows=100, rms=False):
    """By default, of TabICLv2's published size, which TabPFN-3.5 has with RMS norms."""
    cells, gain = torch.empty(1, rows, width), torch.empty(width)
    norm, (square, expand, contract) = (
        (gain, None if rms else gain),
        (
            (torch.empty(shape, dtype=dtype), gain.to(dtype))
            for shape in ((width, width), (width, 2 * width), (2 * width, width))
        ),
    )
    cache = torch.empty(1, heads, inducing, width // heads, dtype=dtype)
    head_gain = gain if rms else None
    mixed = inducing_attention.inducing_attention(cells, norm, square, cache, cache, head_gain)
    finish_cells.finish_cells_(cells, mixed, square, norm, expand, contract)
    projected, turns = mixed.new_empty(1, 24, 3 * width), torch.empty(24, width // heads // 2)
    cell_attention.cell_attention(projected, turns, turns, min(rows, 24), head_gain, head_gain)


def launch_gate(dtype, head):
    first, queries = torch.empty(head, 64, dtype=dtype), torch.empty(8 * head, dtype=dtype)
    query_gate.query_gate_(queries, queries.float(), (first, first), (first, first))


def compile_for(capability, kernels):
    reports = {}
    for module, kernel in kernels.items():
        setattr(module, kernel.__name__, Compiler(kernel, capability, reports))
        module.describe = lambda _: Device(capability, 132, SHARED_BYTES[capability])
    launch_largest_tiles(torch.float16)
    if capability == 86:  # it has the least shared memory
        launch_largest_tiles(torch.float32)
        launch_attention(96, 3, torch.float16, rows=1, split=True)
        launch_rowwise(512, torch.float16)
        launch_for_cells(torch.float32)
        launch_gate(torch.float32, 64)
        launch_for_cells(torch.float16)
    if capability == max(SHARED_BYTES):
        launch_the_rest()
        launch_for_cells(torch.float16)
        launch_for_cells(torch.bfloat16, width=24, heads=3, inducing=5, rows=1)
        launch_gate(torch.float16, 16)
        launch_for_cells(torch.float16, rms=True)
        residual_norm.residual_norm(torch.empty(1, 64), torch.empty(64), None, torch.float16)
        launch_attention(64, 1, torch.float16, rows=16, split=True)  # one key head for 16
    return list(reports.values())


if __name__ == "__main__":
    kernels = {
        module: getattr(module, f"{module.__name__.split('.')[1]}_kernel") for module in MODULES
    }
    reports = [report for name in sys.argv[1:] for report in compile_for(int(name), kernels)]
    json.dump(reports, sys.stdout)
