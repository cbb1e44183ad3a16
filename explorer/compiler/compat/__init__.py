"""The differences between TVM's releases, and every patch to TVM."""
