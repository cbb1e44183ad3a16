"""The `.rxtrace` format and its limits. Nothing here imports TVM. See docs/trace-format.md."""

from explorer.tracefile.container import MAGIC, SUFFIX, UNFINISHED, GrowingFile, open_file, read, save, write

__all__ = ["MAGIC", "SUFFIX", "UNFINISHED", "GrowingFile", "open_file", "read", "save", "write"]
