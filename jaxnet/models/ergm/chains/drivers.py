"""The two drivers from the host's side: several chains, run in blocks."""

import os
from abc import ABC, abstractmethod
from concurrent.futures import ThreadPoolExecutor
from threading import Event
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxnet.dyads import devices
from jaxnet.models.ergm.chains import many, serial
from jaxnet.models.ergm.chains.moves import Moves
from jaxnet.models.ergm.chains.serial import State
from jaxnet.models.ergm.store import Layout, ample

DRIVERS = ("auto", "serial", "many")

_BLOCK = 2**16
_ROOM = 256
_MOST_SERIAL_CHAINS = 8


class Request(NamedTuple):
    """`n_draws` records, `interval` proposals apart. A chain stops early past `most_ties`."""

    moves: Moves
    layout: Layout
    etas: np.ndarray
    n_draws: int
    interval: int
    most_ties: float
    seed: np.random.SeedSequence


def cpu_device() -> Any:
    """Where scalar loops run: a CPU, unless JAX was started without one."""
    try:
        return jax.local_devices(backend="cpu")[0]
    except RuntimeError:
        return jax.local_devices()[0]


def _pieces(n_draws: int, interval: int, block: int) -> list[tuple[int, int, int]]:
    """Blocks of about `block` steps, as (first draw, draws, steps a draw)."""
    if interval <= block:
        most = min(_ROOM, block // interval)
        return [(k, min(most, n_draws - k), interval) for k in range(0, n_draws, most)]
    steps = [min(block, interval - done) for done in range(0, interval, block)]
    return [(k, 1, some) for k in range(n_draws) for some in steps]


class Driver(ABC):
    n_chains: int
    device: Any
    room: int  # For how many neighbours a row has room at first.

    @abstractmethod
    def place(self, states: State) -> Any:
        """NumPy states with a leading axis of chains, in the form that `run` takes."""

    @abstractmethod
    def fetch(self, states: Any) -> State:
        """The reverse of `place`."""

    @abstractmethod
    def run(self, states: Any, request: Request) -> tuple[Any, np.ndarray, bool]:
        """New states, the (chain, draw, column) gains, and whether a row ran out of room."""

    def share(self, moves: Moves) -> Moves:
        """`moves`, where every chain can read it."""
        return moves

    def steps(self, interval: int) -> int:
        """The number of proposals that an interval is rounded up to."""
        return interval


class Serial(Driver):
    """A chain on each core of each process."""

    def __init__(self, n_nodes: int, longest: int) -> None:
        self.room = ample(n_nodes, 4 * (longest + 2))
        cores = os.process_cpu_count()
        local = int(
            devices.from_all(np.array([min(max(cores or 2, 2), _MOST_SERIAL_CHAINS)])).min()
        )
        number, count = devices.processes()
        self.n_chains, self._own = local * count, slice(local * number, local * (number + 1))
        self.device = cpu_device()
        self._threads = ThreadPoolExecutor(local, "jaxnet-chain")
        self._noise = [_aligned_words(_BLOCK, serial.WORDS) for _ in range(local)]

    def place(self, states: State) -> list[State]:
        return [State(*parts) for parts in zip(*states, strict=True)][self._own]

    def fetch(self, states: list[State]) -> State:
        return devices.from_all(State(*(np.stack(parts) for parts in zip(*states, strict=True))))

    def run(self, states: list[State], request: Request) -> tuple[Any, np.ndarray, bool]:
        stop, etas = Event(), request.etas[self._own]
        gains = np.zeros((len(states), request.n_draws, request.etas.shape[1]))
        seeds = np.random.default_rng(request.seed).integers(2**63, size=self.n_chains)[self._own]

        def chain(c: int) -> State:
            random, noise = np.random.SFC64(seeds[c]), self._noise[c]
            # The kernel writes in place, and the caller may go back to the old state.
            state = jax.device_put(State(*map(np.array, states[c])), self.device)
            for first, count, steps in _pieces(request.n_draws, request.interval, _BLOCK):
                words = random.random_raw(count * steps * serial.WORDS // 2).view(np.uint32)
                noise.reshape(-1)[: len(words)] = words
                state, gained = serial.run_in_place(
                    state,
                    *request[:2],
                    etas[c],
                    noise,
                    np.int32(count),
                    np.int32(steps),
                    room=_ROOM,
                )
                gains[c, first : first + count] += np.asarray(gained)[:count]
                if stop.is_set() or bool(state.full) or int(state.ties) > request.most_ties:
                    break
            return state

        try:
            states = list(self._threads.map(chain, range(len(states))))
        finally:
            stop.set()  # On an interrupt, the threads end with their block.
        gains, full = devices.from_all((gains, np.array([state.full for state in states])))
        return states, gains, bool(full.any())


def _aligned_words(rows: int, columns: int) -> np.ndarray:
    """An array at an address that JAX can read without a copy."""
    spare = np.zeros(rows * columns + 16, np.uint32)
    start = -spare.ctypes.data % 64 // 4
    return spare[start : start + rows * columns].reshape(rows, columns)


class Many(Driver):
    """Vectorised chains, each making many moves a round, shared among the devices."""

    def __init__(self, device: Any, n_nodes: int, n_edges: int, longest: int) -> None:
        self.device, self.mesh, self.room = device, devices.mesh(), 2 * (longest + 2)
        self.per_round = many.moves_per_round(n_nodes, n_edges)
        # A round holds the rows of every neighbour of every proposal.
        width = min(n_nodes, max(16, 4 * longest))
        fitting = 2**28 // (self.per_round * width * min(width, 64))
        most = 16 if device.platform == "cpu" else 256
        self.n_chains = int(min(most, 1 << max(fitting.bit_length() - 1, 2)))
        # More devices share the same chains, and add chains only when each would have too few.
        count = self.mesh.size if self.mesh else 1
        self.n_chains = count * max(-(-self.n_chains // count), 2)

    def share(self, moves: Moves) -> Moves:
        return devices.put(moves, self.mesh, devices.WHOLE) if self.mesh else moves

    def place(self, states: State) -> State:
        if self.mesh:
            return devices.put(states, self.mesh, devices.SPLIT)
        return jax.device_put(states, self.device)

    def fetch(self, states: State) -> State:
        return devices.fetch(states)

    def steps(self, interval: int) -> int:
        return -(-interval // self.per_round) * self.per_round

    def run(self, states: State, request: Request) -> tuple[Any, np.ndarray, bool]:
        gains = np.zeros((self.n_chains, request.n_draws, request.etas.shape[1]))
        random = np.random.default_rng(request.seed)
        rounds = self.steps(request.interval) // self.per_round
        for first, count, steps in _pieces(request.n_draws, rounds, 1024):
            with jax.enable_x64(False):
                states, gained = many.run_chains(
                    states,
                    *request[:3],
                    random.integers(2**32, size=2, dtype=np.uint32),
                    np.int32(count),
                    np.int32(steps),
                    room=_ROOM,
                    per_round=self.per_round,
                    mesh=self.mesh,
                )
                gained, full, ties = devices.fetch((gained, states.full, states.ties))
            gains[:, first : first + count] += gained[:, :count]
            if full.any() or ties.max() > request.most_ties:
                break
        return states, gains, bool(full.any())


def choose(driver: str, n_nodes: int, n_edges: int, longest: int) -> Driver:
    (device,) = jax.device_put(np.int32(0)).devices()
    if driver == "serial" or (driver == "auto" and device.platform == "cpu"):
        return Serial(n_nodes, longest)
    return Many(device, n_nodes, n_edges, longest)
