"""Chains that are kept warm from one request to the next."""

from typing import Any, NamedTuple

import numpy as np

from jaxnet.dyads import devices
from jaxnet.errors import InputError
from jaxnet.io import journal
from jaxnet.models.ergm import store
from jaxnet.models.ergm.chains import drivers
from jaxnet.models.ergm.chains.moves import Moves
from jaxnet.models.ergm.chains.serial import State
from jaxnet.models.ergm.changes import on_device
from jaxnet.network.network import Network


class Runaway(Exception):
    """A chain grew past its guard. `gains` is how far its statistics had moved from the start."""

    def __init__(self, gains: np.ndarray) -> None:
        self.gains = gains


class Position(NamedTuple):
    """Where every chain is. It can be kept, and assigned back to `Chains.position`."""

    layout: store.Layout
    states: Any
    gains: np.ndarray


class Chains:
    """Chains that start at `net`. Statistics are given as gains over those of `net`."""

    def __init__(
        self,
        moves: Moves,
        net: Network,
        seed: np.random.SeedSequence,
        driver: str = "auto",
        most_ties: float = np.inf,
    ) -> None:
        longest = store.longest_row(net.edge_index, net.n_nodes, net.directed)
        self.driver = drivers.choose(driver, net.n_nodes, net.n_edges, longest)
        self.n_chains = self.driver.n_chains
        self.moves = self.driver.share(on_device(moves, self.driver.device))
        self.net, self.seed, self.most_ties = net, seed, most_ties
        self.proposals = 0
        layout = store.layout_for(store.capacity(net.n_nodes), net.directed, self.driver.room)
        one = State(store.pack(net.edge_index, layout), np.int32(net.n_edges), np.int32(0), False)
        states = State(*(np.broadcast_to(part, (self.n_chains, *np.shape(part))) for part in one))
        gains = np.zeros((self.n_chains, moves.changes.width))
        self.start = self.position = Position(layout, self.driver.place(states), gains)

    def draw(self, eta: np.ndarray, n_draws: int, interval: int) -> np.ndarray:
        """The (chain, draw, column) statistics. `eta` may have a row for each chain."""
        etas = np.broadcast_to(eta, self.position.gains.shape).astype(np.float32)
        (seed,) = self.seed.spawn(1)
        while True:
            layout, states, before = self.position
            request = drivers.Request(
                self.moves, layout, etas, n_draws, interval, self.most_ties, seed
            )
            states, gains, full = self._run(states, request)
            gains = before[:, None] + np.cumsum(gains, axis=1)
            most = gains[np.argmax(gains[:, -1, 0]), -1]
            if self.net.n_edges + most[0] > self.most_ties:
                raise Runaway(most)
            if not full:
                break
            # The same seed gives the same moves again, so the rerun favours no outcome.
            self._widen(most)
        self.position = Position(layout, states, gains[:, -1])
        self.proposals += self.n_chains * n_draws * self.driver.steps(interval)
        return gains

    def _run(self, states: Any, request: drivers.Request) -> tuple[Any, np.ndarray, bool]:
        if not journal.is_kept():
            return self.driver.run(states, request)

        def step() -> tuple[State, np.ndarray, bool]:
            moved, gains, full = self.driver.run(states, request)
            return self.driver.fetch(moved), gains, full

        before, seed = self.driver.fetch(states), request.seed.generate_state(4)
        inputs = type(self.driver).__name__, before, devices.fetch(self.moves), request[2:6], seed
        moved, gains, full = journal.remembered(inputs, step, (before, 0, 0))
        return self.driver.place(moved), gains, bool(full)

    def ties(self) -> list[np.ndarray]:
        """Each chain's ties, as (m, 2) positions."""
        layout, states, _ = self.position
        return [store.unpack(table, layout) for table in self.driver.fetch(states).table]

    def _widen(self, reached: np.ndarray) -> None:
        try:
            layout = self.start.layout
            if layout.width == self.position.layout.width:
                layout = layout.widened()
        except InputError:
            if np.isfinite(self.most_ties):
                raise Runaway(reached) from None
            raise
        self.start, self.position = (self._within(p, layout) for p in (self.start, self.position))

    def _within(self, position: Position, layout: store.Layout) -> Position:
        states = self.driver.fetch(position.states)
        table = store.widen(states.table, position.layout, layout)
        return Position(layout, self.driver.place(states._replace(table=table)), position.gains)
