"""A simulated version of the Facebook study of Spiro, Almquist and Butts (2012).

The universities, students and friendships are all simulated. Only the coefficients are real.
"""

import numpy as np
import pandas as pd

from jaxnet.api.verbs import simulate
from jaxnet.models.spatial.functions import ARGUMENTS
from jaxnet.models.spatial.model import Spatial
from jaxnet.network.coordinates import LatLon
from jaxnet.network.network import Network

PUBLISHED = pd.Series(
    {
        "pb.intercept": -6.0974,
        "pb.mix.control.private.public": -0.4340,
        "pb.mix.control.public.public": -0.7501,
        "pb.absdiff.prestige": -0.0176,
        "alpha.intercept": 2.1687,
        "alpha.mix.control.private.public": -2.2169,
        "alpha.mix.control.public.public": -4.5387,
        "alpha.absdiff.prestige": -0.0187,
        "gamma.intercept": -1.0789,
        "gamma.mix.control.private.public": 0.4523,
        "gamma.mix.control.public.public": 1.0009,
    }
)


def six_models(everywhere: str, somewhere: str) -> list[Spatial]:
    """The models that the study compared. Which parts have `somewhere` in 2 to 5 is a guess."""
    plain, attenuated = "power_law", "attenuated_power_law"
    layouts = [
        (plain, "pb alpha"),
        (plain, "pb gamma"),
        (attenuated, "pb"),
        (attenuated, "pb alpha"),
        (attenuated, "alpha"),
    ]
    models = []
    for sif, parts in layouts:
        formulas = (everywhere + f" + {somewhere}" * (part in parts.split()) for part in ARGUMENTS)
        models.append(Spatial(sif, LatLon(), *formulas))
    return [*models, Spatial(attenuated, LatLon())]


TRUE_MODEL, *_, DISTANCE_ONLY = six_models("nodemix('control')", "absdiff('prestige')")


def simulated_friendships(students: int, seed: int) -> Network:
    """Students at 194 simulated universities, in a region the size of the United States."""
    rng = np.random.default_rng(seed)
    schools, cities = 194, 60
    centres = rng.uniform([28, -122], [47, -71], (cities, 2))
    spread = np.exp(rng.uniform(np.log(0.02), np.log(2), (schools, 1)))
    lat, lon = (centres[rng.integers(cities, size=schools)] + rng.normal(0, spread, (schools, 2))).T
    universities = pd.DataFrame(
        {
            "university": np.arange(schools),
            "lat": lat,
            "lon": lon,
            "control": rng.choice(["private", "public"], schools),
            "prestige": rng.permutation(schools).astype(float),
        }
    )
    nodes = universities.iloc[rng.integers(schools, size=students)].reset_index(drop=True)
    return simulate(
        TRUE_MODEL, Network.from_edges([], nodes.rename_axis("id")), PUBLISHED, seed=seed
    )[0]
