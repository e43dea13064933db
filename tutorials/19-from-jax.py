"""The stiffest cantilever, by JAX and Krait: 19-from-jax.py PICTURE [ELEMENTS_ALONG]"""

import sys
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from matplotlib.figure import Figure

import krait.jax

jax.config.update("jax_enable_x64", True)
Array = Any

FILLED, STEPS = 0.4, 60


def element_stiffness(poisson: float = 0.3) -> Array:
    """Of a square in plane stress, whose corners go round from the origin."""
    law = np.array([[1, poisson, 0], [poisson, 1, 0], [0, 0, (1 - poisson) / 2]]) / (1 - poisson**2)
    across, up = np.array([[-1, 1, 1, -1], [-1, -1, 1, 1]])
    stiffness = np.zeros((8, 8))
    for s, t in zip(across / np.sqrt(3), up / np.sqrt(3), strict=True):
        strain = np.zeros((3, 8))
        strain[0, ::2] = strain[2, 1::2] = across * (1 + t * up) / 2
        strain[1, 1::2] = strain[2, ::2] = up * (1 + s * across) / 2
        stiffness += strain.T @ law @ strain / 4
    return stiffness


class Cantilever:
    """Clamped on the left, and loaded in the middle of the right end."""

    def __init__(self, length: int) -> None:
        self.shape = length, length // 2
        nodes = np.arange((length + 1) * (length // 2 + 1)).reshape(length + 1, -1)
        corners = np.stack([nodes[:-1, :-1], nodes[1:, :-1], nodes[1:, 1:], nodes[:-1, 1:]], -1)
        unknowns = (2 * corners[..., None] + [0, 1]).reshape(-1, 8).astype(np.int32)
        self.rows, self.columns = np.repeat(unknowns, 8), np.tile(unknowns, 8).ravel()
        self.coordinates = np.argwhere(nodes >= 0).astype(float)
        # A clamped unknown keeps only its diagonal, and has no load.
        is_free = np.minimum(self.rows, self.columns) >= 2 * len(nodes[0])
        self.is_kept = is_free | (self.rows == self.columns)
        self.load = np.zeros(2 * nodes.size)
        self.load[2 * nodes[-1, length // 4] + 1] = -1

    def density(self, design: Array) -> Array:
        """A mean over each element's neighbours, which rules out checkerboards."""
        reach = max(1, self.shape[0] // 100)
        weights = np.bartlett(2 * reach + 3)[1:-1]
        blur = partial(jax.scipy.signal.convolve2d, in2=np.outer(weights, weights), mode="same")
        return blur(design) / blur(jnp.ones_like(design))

    def values(self, design: Array) -> Array:
        """The cube makes half-filled elements poor value."""
        modulus = 1e-6 + self.density(design) ** 3
        return jnp.outer(modulus, element_stiffness()).ravel() * self.is_kept

    def compliance(self, design: Array) -> Array:
        K = self.values(design), (self.rows, self.columns)
        u = krait.jax.solve(K, self.load, coordinates=self.coordinates, ksp_rtol=1e-8)
        return self.load @ u

    def step(self, design: Array) -> tuple[Array, Array]:
        compliance, gradient = jax.value_and_grad(self.compliance)(design)
        return improved(design, gradient), compliance


def improved(design: Array, gradient: Array) -> Array:
    """The method of optimality criteria, at the price of material that keeps the volume."""

    def at(price: Array) -> Array:
        wanted = design * jnp.sqrt(jnp.maximum(-gradient, 0) / price)
        return jnp.clip(wanted, jnp.maximum(design - 0.2, 1e-3), jnp.minimum(design + 0.2, 1))

    def bisect(_: int, prices: Array) -> Array:
        middle = jnp.sqrt(prices.prod())
        return prices.at[jnp.where(at(middle).mean() > FILLED, 0, 1)].set(middle)

    return at(jax.lax.fori_loop(0, 24, bisect, jnp.array([1e-9, 1e9]), unroll=True)[1])


def main(picture: str, length: str = "200") -> None:
    beam = Cantilever(int(length))
    design, step = jnp.full(beam.shape, FILLED, float), jax.jit(beam.step)
    for number in range(STEPS):
        design, compliance = step(design)
        if number % 20 == 0 or number == STEPS - 1:
            print(f"Step {number}: compliance {compliance:.2f}")

    direction = 1e-4 * design * np.random.default_rng(0).random(beam.shape)
    _, slope = jax.jvp(beam.compliance, [design], [direction])
    difference = (beam.compliance(design + direction) - beam.compliance(design - direction)) / 2
    print(f"The derivative differs from a finite difference by {abs(slope / difference - 1):.0e}")

    figure = Figure(figsize=(6, 3), layout="constrained")
    axes = figure.subplots()
    axes.imshow(beam.density(design).T, cmap="Greys", origin="lower", vmin=0, vmax=1)
    axes.axis("off")
    figure.savefig(picture, dpi=110)


if __name__ == "__main__":
    main(*sys.argv[1:])
