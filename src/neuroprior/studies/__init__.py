"""What only the chapters need: published values, claims, tables, recorded experiments and benchmarks."""
