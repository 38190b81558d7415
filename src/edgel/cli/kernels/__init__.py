"""Kernels compiled ahead of their first call, in several processes at once.

Numba compiles one function at a time in a process, and only once it has seen the arguments. So the argument
types of every kernel are listed in ``signatures.json``, and other processes fill Numba's cache from that.
"""
