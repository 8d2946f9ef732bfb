"""A jitted Flax training step, compiled once."""

import jax
import jax.numpy as jnp
import optax
import turn
from flax import linen


class Net(linen.Module):
    @linen.compact
    def __call__(self, x):
        for _ in range(4):
            x = x + linen.gelu(linen.Dense(4096, dtype=jnp.bfloat16)(x))
        return x


@jax.jit
def train_step(weights, state, x):
    gradients = jax.grad(lambda weights: jnp.square(Net().apply(weights, x)).mean())(weights)
    updates, state = optimizer.update(gradients, state, weights)
    return optax.apply_updates(weights, updates), state


turn.wait()
optimizer, x = optax.sgd(1e-5), jnp.ones((16384, 4096), jnp.bfloat16)
weights = Net().init(jax.random.key(0), x)
state = optimizer.init(weights)
for _ in range(160):
    weights, state = train_step(weights, state, x)
jax.block_until_ready(weights)
