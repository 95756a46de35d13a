"""Check every kernel with no GPU. Triton reads TRITON_INTERPRET as it is imported, so this is a program of its own.

With that variable, each kernel is held to its twin in the interpreter. Without it, each is compiled for real GPUs.
The names of those that pass are printed.
"""

import os
from unittest.mock import patch

import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from triton.runtime.jit import JITFunction, mangle_type

import bibletensor.api  # noqa: F401  This declares every kernel.
from bibletensor.runtime.kernels import KERNELS

CPU = torch.device("cpu")
ARCHITECTURES = (80, 90)
WARP_SIZE = 32


def compile_instead_of_launching(function, *arguments, grid, warmup, **named):
    values = dict(zip(function.arg_names, arguments, strict=False)) | named
    constants = {parameter.name: values[parameter.name] for parameter in function.params if parameter.is_constexpr}
    signature = {name: "constexpr" if name in constants else mangle_type(values[name]) for name in function.arg_names}
    for architecture in ARCHITECTURES:
        target = GPUTarget("cuda", architecture, WARP_SIZE)
        assert triton.compile(ASTSource(function, signature, constants), target=target).asm["cubin"]
    compiled.append(function)


for name, kernel in KERNELS.items():
    if os.environ.get("TRITON_INTERPRET") == "1":
        kernel.check(CPU)
    else:
        compiled = []
        module = __import__(kernel.module, fromlist=[name])
        with patch.object(JITFunction, "run", compile_instead_of_launching):
            getattr(module, name)(*module.trials(CPU)[0])
        assert compiled
    print(name)
