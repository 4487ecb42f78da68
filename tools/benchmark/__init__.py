"""Measures scatterd beside its peers and the machine's limits; docs/developers/performance.md has the method."""
