"""A process that compiles each kernel named on its stdin, and writes a line whenever it is free."""

import gc
import sys

if __name__ == "__main__":
    gc.disable()
    from edgel.cli.kernels.signatures import all_kernels

    kernels = {kernel.name: kernel for kernel in all_kernels()}
    gc.freeze()
    gc.enable()
    print(flush=True)
    for line in sys.stdin:
        kernels[line.strip()].compile()
        print(flush=True)
