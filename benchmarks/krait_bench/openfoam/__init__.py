"""Krait inside OpenFOAM, beside GAMG: see docs/openfoam.md."""
