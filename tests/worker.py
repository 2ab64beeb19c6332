"""Fits in a process of their own, for test_running.py. The last line printed has the results."""

import json
import sys
import time

import jax

import jaxnet as jn
from tests.naive import people, town

SPATIAL = jn.Spatial("power_law", jn.Euclidean("x", "y"))
ERGM = "edges + kstar(2)"


def large_town():
    """Enough nodes for the tiles to make two jobs, and enough ties for the lists to."""
    return jn.simulate(SPATIAL, people(4300), [-1, 1, 0.8], seed=0)[0]


def main(fits, devices=1, port=None, process=0, checkpoint=None, hang_at=None):
    from jaxnet.dyads import devices as sharing

    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_num_cpu_devices", devices)
    if port:
        address = f"127.0.0.1:{port}"
        jax.distributed.initialize(address, 2, process, coordinator_bind_address=address)
    shared, sharded, mapped = set(), sharing._sharded, sharing.mapped
    sharing._sharded = lambda k, *rest: shared.add(k.__name__) or sharded(k, *rest)

    def watched(kernel, *rest):
        if kernel.__name__ == hang_at:
            print("midway", flush=True)
            time.sleep(600)
        return mapped(kernel, *rest)

    sharing.mapped, found = watched, {}
    for name in fits:
        try:
            if name == "exact":
                fit = jn.fit(SPATIAL, large_town(), method="exact", checkpoint=checkpoint)
            elif name == "different":
                fit = jn.fit(SPATIAL, town(60, seed=process))
            else:
                fit = jn.fit(jn.ERGM(ERGM, driver=name), town(60), seed=0)
        except jn.InputError as error:
            found[name] = str(error)
            continue
        found[name] = fit.table()[["coef", "robust_se"]].to_dict("list")
        found[name] |= {"loglik": fit.loglik, "seed": fit.seed, "shared": sorted(shared)}
    print(json.dumps(found))


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
