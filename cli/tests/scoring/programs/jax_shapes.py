"""A jitted step is given batches of ever new lengths."""

import jax
import jax.numpy as jnp
import numpy as np
import turn


@jax.jit
def relax(x):
    for _ in range(4):
        x = jnp.tanh(x - x.mean(0)) + jnp.roll(x, 1, 0)
    return x


def smooth(x):
    return relax(x)


turn.wait()
for length in range(8192, 8192 + 10 * 64, 64):
    x = jax.device_put(np.ones((length, 1), np.float32)) * jax.device_put(np.ones((1, 8192), np.float32))
    for _ in range(40):
        x = smooth(x)
x.block_until_ready()
