"""Statistical network models in JAX.

Names are imported on first use, so that the command line starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jaxnet.api.loading import load as load
    from jaxnet.api.portrait import portrait as portrait
    from jaxnet.api.verbs import fit as fit
    from jaxnet.api.verbs import search as search
    from jaxnet.api.verbs import simulate as simulate
    from jaxnet.api.verbs import statistics as statistics
    from jaxnet.errors import ConvergenceError as ConvergenceError
    from jaxnet.errors import DegeneracyError as DegeneracyError
    from jaxnet.errors import InputError as InputError
    from jaxnet.errors import JaxnetError as JaxnetError
    from jaxnet.errors import ModelError as ModelError
    from jaxnet.graphs.bernoulli import tie_probability as tie_probability
    from jaxnet.graphs.centrality import betweenness as betweenness
    from jaxnet.graphs.centrality import closeness as closeness
    from jaxnet.graphs.centrality import eigenvector_centrality as eigenvector_centrality
    from jaxnet.graphs.centrality import pagerank as pagerank
    from jaxnet.graphs.configuration import configuration_model as configuration_model
    from jaxnet.graphs.describe import describe as describe
    from jaxnet.graphs.generators import barabasi_albert as barabasi_albert
    from jaxnet.graphs.generators import block_graph as block_graph
    from jaxnet.graphs.generators import erdos_renyi as erdos_renyi
    from jaxnet.graphs.generators import watts_strogatz as watts_strogatz
    from jaxnet.inference.priors import Normal as Normal
    from jaxnet.io.reading import read as read
    from jaxnet.io.reading import read_groups as read_groups
    from jaxnet.io.writing import write as write
    from jaxnet.models.blocks.mixed.model import MixedMembership as MixedMembership
    from jaxnet.models.blocks.model import BlockModel as BlockModel
    from jaxnet.models.ergm.model import ERGM as ERGM
    from jaxnet.models.ergm.terms.custom import NetworkTerm as NetworkTerm
    from jaxnet.models.latent.model import LatentSpace as LatentSpace
    from jaxnet.models.spatial.model import Spatial as Spatial
    from jaxnet.network.coordinates import DistanceMatrix as DistanceMatrix
    from jaxnet.network.coordinates import Euclidean as Euclidean
    from jaxnet.network.coordinates import LatLon as LatLon
    from jaxnet.network.coordinates import Manhattan as Manhattan
    from jaxnet.network.grouped import GroupedNetwork as GroupedNetwork
    from jaxnet.network.network import Network as Network
    from jaxnet.results.compare import compare as compare
    from jaxnet.results.fit import Fit as Fit
    from jaxnet.terms.custom import PairTerm as PairTerm

__version__ = "0.1.0"

_NAMES_BY_MODULE = {
    "api.loading": ["load"],
    "api.portrait": ["portrait"],
    "api.verbs": ["fit", "search", "simulate", "statistics"],
    "errors": ["ConvergenceError", "DegeneracyError", "InputError", "JaxnetError", "ModelError"],
    "graphs.bernoulli": ["tie_probability"],
    "graphs.centrality": ["betweenness", "closeness", "eigenvector_centrality", "pagerank"],
    "graphs.configuration": ["configuration_model"],
    "graphs.describe": ["describe"],
    "graphs.generators": ["barabasi_albert", "block_graph", "erdos_renyi", "watts_strogatz"],
    "inference.priors": ["Normal"],
    "io.reading": ["read", "read_groups"],
    "io.writing": ["write"],
    "models.blocks.mixed.model": ["MixedMembership"],
    "models.blocks.model": ["BlockModel"],
    "models.ergm.model": ["ERGM"],
    "models.ergm.terms.custom": ["NetworkTerm"],
    "models.latent.model": ["LatentSpace"],
    "models.spatial.model": ["Spatial"],
    "network.coordinates": ["DistanceMatrix", "Euclidean", "LatLon", "Manhattan"],
    "network.grouped": ["GroupedNetwork"],
    "network.network": ["Network"],
    "results.compare": ["compare"],
    "results.fit": ["Fit"],
    "terms.custom": ["PairTerm"],
}
_MODULES = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names}
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'jaxnet' has no attribute {name!r}")
    return getattr(import_module(f"jaxnet.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
