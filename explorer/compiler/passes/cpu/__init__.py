"""Passes and schedule rules that make a module fast on a CPU.

The files here are copied into exported scripts, so they use nothing but TVM and each other.
"""
