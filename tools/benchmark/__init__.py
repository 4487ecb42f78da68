"""Measures scatterd beside its peers and the machine's limits. The manual has the method."""
