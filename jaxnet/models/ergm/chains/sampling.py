"""Run chains for as long as their own autocorrelation calls for."""

from collections.abc import Iterator

import numpy as np

from jaxnet.inference.diagnostics import autocorrelation_time
from jaxnet.models.ergm.chains.chains import Chains
from jaxnet.network.network import Network
from jaxnet.progress import log

DRAWS_A_TIME = 6  # Draws recorded in one autocorrelation time.
CHEAP = 2e6  # This many proposals cost next to nothing, so small networks get smaller errors.
_LEAST_DRAWS = 4 * DRAWS_A_TIME
_MOST_VALUES = 2**23
_MOST_SWEEPS_TO_SETTLE = 20_000


def sweep(net: Network, ties: float | None = None) -> float:
    """The proposals in which each tie comes up about once."""
    return 3 * (net.n_edges if ties is None else ties) + net.n_nodes / 2


class Run:
    """Draws at fixed parameters, which can be extended. `time` is a guess at the autocorrelation
    time in proposals, and `watched` has the (column, k) combinations whose time is then measured.
    """

    def __init__(
        self, chains: Chains, eta: np.ndarray, time: float, watched: np.ndarray, burn_in: float = 2
    ) -> None:
        self.chains, self.eta, self.watched, self.burn_in = chains, eta, watched, burn_in
        self.interval = chains.driver.steps(max(int(time / DRAWS_A_TIME), 1))
        self.position, self.time = chains.position, max(time, self.interval)
        self.all_draws = self.draws = np.zeros((chains.n_chains, 0, len(eta)))

    @property
    def effective(self) -> float:
        return self.draws.shape[0] * self.draws.shape[1] * self.interval / self.time

    @property
    def mean(self) -> np.ndarray:
        return self.draws.mean(axis=(0, 1))

    def extend(self, effective: float) -> Run:
        """Draw what should bring the effective size to this, by the present guess at the time."""
        chains, have = self.chains, self.all_draws.shape[1]
        spacing = self.time / self.interval
        wanted = self.burn_in * spacing + max(effective * spacing / chains.n_chains, _LEAST_DRAWS)
        chains.position = self.position
        new = chains.draw(self.eta, max(int(wanted) - have, have // 8, 1), self.interval)
        self.position, self.all_draws = chains.position, np.concatenate([self.all_draws, new], 1)
        # The burn-in depends on the time, which is measured after the burn-in.
        for _ in range(2):
            length = self.all_draws.shape[1]
            burnt = min(round(self.burn_in * self.time / self.interval), length // 2)
            self.draws = self.all_draws[:, burnt:]
            self.time = self.interval * autocorrelation_time(self.draws @ self.watched).max()
        crowded = self.all_draws.size > _MOST_VALUES or self.time > 4 * DRAWS_A_TIME * self.interval
        if crowded and length > 4 * _LEAST_DRAWS:
            self.all_draws = self.all_draws[:, (length - 1) % 2 :: 2]
            self.draws, self.interval = self.all_draws[:, burnt // 2 :], 2 * self.interval
            self.time = max(self.time, self.interval)
        return self

    @property
    def is_settled(self) -> bool:
        """Whether the chains are long enough for their measured time to be believed."""
        return self.effective >= max(16, 2 * self.chains.n_chains)

    @property
    def is_split(self) -> bool:
        """Whether long chains sit in separate phases: two share no value of some statistic."""
        if self.draws.shape[1] * self.interval < max(CHEAP, 1000 * sweep(self.chains.net)):
            return False
        values = self.draws @ self.watched
        gaps = values.min(axis=1).max(axis=0) - values.max(axis=1).min(axis=0)
        return bool((gaps > values.std(axis=1).max(axis=0) + 1e-3).any())


def networks_from(chains: Chains, eta: np.ndarray, count: int) -> Iterator[Network]:
    """Nearly independent networks, once the chains have forgotten where they began."""
    net = chains.net
    run = Run(chains, eta, 4 * sweep(net), np.eye(len(eta)), burn_in=8).extend(32)
    while True:
        one_sweep = sweep(net, net.n_edges + run.mean[0])
        length = run.all_draws.shape[1] * run.interval
        if run.is_settled and length >= 32 * one_sweep:
            break
        if length > min(_MOST_SWEEPS_TO_SETTLE * one_sweep, max(5e7, 1000 * one_sweep)):
            log.warning(
                "The chains were still drifting after %s proposals each, so the simulated networks "
                "may not be typical of the model, which may be degenerate.",
                f"{length:,}",
            )
            run.time = min(run.time, 100 * one_sweep)
            break
        run.extend(2 * run.effective)
    spacing = int(max(2 * run.time, 4 * one_sweep))
    for done in range(0, count, chains.n_chains):
        chains.draw(eta, 1, spacing)
        yield from map(net.with_ties, chains.ties()[: count - done])
