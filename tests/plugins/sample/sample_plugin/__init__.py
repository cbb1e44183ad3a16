"""A package that adds a device, a front end and a lens, as another project would."""
