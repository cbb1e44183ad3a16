"""Makes kernels faster."""
