"""Makes a model fast, tunes its kernels, and tries other forms of one kernel."""
