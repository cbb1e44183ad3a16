"""Executes a kernel of `model/` with NumPy, and finds its hazards and access patterns. It uses no TVM.

A kernel is compiled into closures once. They run in lockstep over a `Frame` of lanes, where a lane
is a GPU thread or an iteration of a loop whose iterations are independent.
"""
