"""The benchmark of time steps: see benchmarks/README.md."""
