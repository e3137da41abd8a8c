"""The limits of a GPU that decide how the kernels are launched."""

from dataclasses import dataclass
from functools import cache

import torch
import triton


@dataclass(frozen=True)
class Device:
    capability: int  # 80 for sm_80
    multiprocessors: int
    shared_bytes: int  # the most that one program may take


INTERPRETER = Device(90, 8, 227 << 10)  # it stands in for a small H100


@cache
def describe(device: torch.device) -> Device:
    if device.type != "cuda":
        return INTERPRETER
    major, minor = torch.cuda.get_device_capability(device)
    # The figure that Triton itself holds a launch to.
    limits = triton.runtime.driver.active.utils.get_device_properties(device.index)
    return Device(10 * major + minor, limits["multiprocessor_count"], limits["max_shared_mem"])
