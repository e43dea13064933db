"""Runs Krait's benchmarks: see benchmarks/run."""
