"""One epoch of logistic regression in SecretFlow's two-party protocol, Cheetah, run by its own environment's Python.

The arguments are a .npy file of scaled columns with the label last, and the JSON file to write. Both parties are
threads of this process. Only the epoch is timed: nothing is read or aligned in it, and it stops short of the optimum.
"""

import json
import sys
import time
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from spu import libspu
from spu.utils import simulation

BATCH = 8192
RATE = 1.0


def epoch(columns: jax.Array, labels: jax.Array) -> jax.Array:
    def step(weights: jax.Array, batch: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, None]:
        rows, truth = batch
        scores = rows @ weights[:-1] + weights[-1]
        errors = 0.5 * scores * jax.lax.rsqrt(1 + scores * scores) + 0.5 - truth
        return weights - RATE / len(truth) * jnp.append(errors @ rows, errors.sum()), None

    return jax.lax.scan(step, jnp.zeros(columns.shape[-1] + 1), (columns, labels))[0]


def main() -> None:
    table = np.load(sys.argv[1])
    size = min(BATCH, len(table))
    batches = table[: len(table) // size * size].reshape(-1, size, table.shape[1])
    config = libspu.RuntimeConfig(protocol=libspu.ProtocolKind.CHEETAH, field=libspu.FieldType.FM64)
    # The profile's last line has the bytes that one party sent and received.
    config.enable_pphlo_profile = True
    started = time.monotonic()
    weights = simulation.sim_jax(simulation.Simulator(2, config), epoch)(batches[..., :-1], batches[..., -1])
    result = {"seconds": time.monotonic() - started, "rows": len(batches) * size, "weights": weights.tolist()}
    Path(sys.argv[2]).write_text(json.dumps(result))


if __name__ == "__main__":
    main()
