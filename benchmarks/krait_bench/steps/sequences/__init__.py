"""Sequences of systems with one pattern, as simulations make them."""
