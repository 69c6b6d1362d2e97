"""One of two processes on loopback. It fits its own rows, and prints what it found."""

import json
import sys

import jax
import numpy as np

import tensorbn as tbn


def problem():
    net = tbn.example("asia")
    frame = tbn.sample(net, 501).drop(columns="either")
    frame = frame.mask(np.random.default_rng(0).random(frame.shape) < 0.2)
    frame.loc[:99, "xray"] = None  # The first process never sees it.
    return tbn.Network.from_data(frame, net.arcs, {"either": 2}), frame


def fitted(start, rows, **options):
    return [
        tbn.fit(start, rows, method, max_iter=8, restarts=2, **options).network.parameters.tolist()
        for method in ("em", "gradient")[: 1 if options else 2]
    ]


if __name__ == "__main__":
    port, rank, checkpoint = sys.argv[1], int(sys.argv[2]), sys.argv[3]
    address = f"127.0.0.1:{port}"
    jax.distributed.initialize(address, 2, rank, coordinator_bind_address=address)
    start, frame = problem()
    own = frame[100:] if rank else frame[:100]
    errors = []
    for options in {"seed": rank}, {"weights": [1] if rank else None}:
        try:
            tbn.fit(start, own, **options)
        except tbn.TensorBNError as error:
            errors.append(str(error))
    tbn.fit(start, own, max_iter=3, restarts=2, checkpoint=checkpoint)
    found = fitted(start, own) + fitted(start, own, checkpoint=checkpoint)
    score = tbn.log_likelihood(start, own).sum()
    print(json.dumps({"found": found, "errors": errors, "score": score}))
