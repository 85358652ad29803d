"""The benchmarks of all three studies."""
