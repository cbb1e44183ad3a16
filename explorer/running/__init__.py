"""Inputs, execution, profiles and values, on any device. It needs only TVM and NumPy.

`launch` is the caller's side and `results` is what comes back; the rest runs in a worker.
"""
