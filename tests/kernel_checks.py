"""Check every kernel with no GPU. Triton reads TRITON_INTERPRET as it is imported, so this is a program of its own.

With that variable, each kernel is held to its twin and to enumeration. Without it, each variant is compiled for an
H100. The names of those that pass are printed.
"""

import os
from unittest.mock import patch

import torch
import triton
from declared_kernels import KERNELS
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from triton.runtime.jit import JITFunction, mangle_type

from bibletensor.runtime import devices
from bibletensor.runtime.kernels import Kernel

CPU = torch.device("cpu")
TARGET = GPUTarget("cuda", arch=90, warp_size=32)
MOST_SHARED_BYTES = 99 * 1024  # Consumer cards have no more for a program.


def compile_instead_of_launching(function, *arguments, grid, warmup, num_warps=4, **named):
    values = dict(zip(function.arg_names, arguments, strict=False)) | named
    constants = {parameter.name: values[parameter.name] for parameter in function.params if parameter.is_constexpr}
    signature = {name: "constexpr" if name in constants else mangle_type(values[name]) for name in function.arg_names}
    compiled = triton.compile(ASTSource(function, signature, constants), TARGET, {"num_warps": num_warps})
    assert compiled.asm["cubin"]
    assert compiled.metadata.shared <= MOST_SHARED_BYTES
    launched.append(function)


def launch_unchecked(kernel, *arguments):
    return kernel.launch(*arguments)


if __name__ == "__main__":
    for name, kernel in KERNELS.items():
        if os.environ.get("TRITON_INTERPRET") == "1":
            kernel.check(CPU)
        else:
            launched = []
            with patch.object(JITFunction, "run", compile_instead_of_launching):
                for arguments in kernel.trials(CPU):
                    kernel.launch(*arguments)
            assert launched
        print(name)
    if os.environ.get("TRITON_INTERPRET") == "1":
        from kernel_enumeration import check_against_enumeration

        with patch.object(devices, "WIDE_TYPES", {"cpu"}), patch.object(Kernel, "__call__", launch_unchecked):
            check_against_enumeration(CPU)
