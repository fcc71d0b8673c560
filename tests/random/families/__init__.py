"""The steps by which a draft grows. Importing a family registers its steps; these import the others."""

from families import attention, control, fusions, indexing, layers, rare, reductions  # noqa: F401
