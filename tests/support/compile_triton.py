"""Compiles, for a GPU that need not be here, every kernel launch that our models can cause."""

import json
import sys

import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from pfnrt_kernels import add_norm, attention, bias_gelu, merge
from pfnrt_train.settings import PRESETS

TYPES = {torch.float32: "fp32", torch.float16: "fp16", torch.bfloat16: "bf16"}


class Compiler:
    """Takes a kernel's place, and compiles each launch with the hints that Triton would infer."""

    def __init__(self, kernel, capability, reports):
        self.kernel, self.target, self.reports = kernel, GPUTarget("cuda", capability, 32), reports

    def __getitem__(self, grid):
        return self.compile

    def compile(self, *arguments, **options):
        signature, constants, hints = {}, {}, {}
        for parameter, value in zip(self.kernel.params, arguments, strict=True):
            if parameter.is_constexpr:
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
                "kernel": self.kernel.__name__,
                "type": TYPES[arguments[0].dtype],
                "constants": constants,
                "shared": compiled.metadata.shared,
                "tensor_cores": any(op in compiled.asm["ptx"] for op in ("mma.sync", "wgmma.")),
            }


def main(capability):
    reports = {}
    for module in (add_norm, attention, bias_gelu, merge):
        name = f"{module.__name__.split('.')[1]}_kernel"
        setattr(module, name, Compiler(getattr(module, name), capability, reports))
    attention._describe = lambda device: (capability, 132)
    for sizes in (preset.sizes for preset in PRESETS.values()):
        for dtype in TYPES:
            keys, gain = torch.empty(1, 200, sizes.width, dtype=dtype), torch.empty(sizes.width)
            for rows in (1, 100):
                for known in (keys, keys[:, :9]):  # with the keys split, and not
                    attention.attention(keys[:, :rows], known, known, sizes.heads)
            add_norm.add_norm_(keys, keys, gain, gain)
            bias_gelu.bias_gelu_(keys.new_empty(1, sizes.hidden), keys.new_empty(sizes.hidden))
    json.dump(list(reports.values()), sys.stdout)


if __name__ == "__main__":
    main(int(sys.argv[1]))
