"""Statistical network models in JAX.

Names are imported on first use, so that the command line starts quickly.
"""

lazy from jaxnet.api.loading import load as load
lazy from jaxnet.api.portrait import portrait as portrait
lazy from jaxnet.api.validation import cross_validate as cross_validate
lazy from jaxnet.api.verbs import fit as fit
lazy from jaxnet.api.verbs import search as search
lazy from jaxnet.api.verbs import simulate as simulate
lazy from jaxnet.api.verbs import statistics as statistics
lazy from jaxnet.errors import ConvergenceError as ConvergenceError
lazy from jaxnet.errors import DegeneracyError as DegeneracyError
lazy from jaxnet.errors import InputError as InputError
lazy from jaxnet.errors import JaxnetError as JaxnetError
lazy from jaxnet.errors import ModelError as ModelError
lazy from jaxnet.graphs.bernoulli import tie_probability as tie_probability
lazy from jaxnet.graphs.centrality import betweenness as betweenness
lazy from jaxnet.graphs.centrality import closeness as closeness
lazy from jaxnet.graphs.centrality import eigenvector_centrality as eigenvector_centrality
lazy from jaxnet.graphs.centrality import pagerank as pagerank
lazy from jaxnet.graphs.configuration import configuration_model as configuration_model
lazy from jaxnet.graphs.describe import describe as describe
lazy from jaxnet.graphs.generators import barabasi_albert as barabasi_albert
lazy from jaxnet.graphs.generators import block_graph as block_graph
lazy from jaxnet.graphs.generators import erdos_renyi as erdos_renyi
lazy from jaxnet.graphs.generators import watts_strogatz as watts_strogatz
lazy from jaxnet.inference.priors import Normal as Normal
lazy from jaxnet.io.reading import read as read
lazy from jaxnet.io.reading import read_groups as read_groups
lazy from jaxnet.io.writing import write as write
lazy from jaxnet.models.blocks.mixed.model import MixedMembership as MixedMembership
lazy from jaxnet.models.blocks.model import BlockModel as BlockModel
lazy from jaxnet.models.dyadic import DyadicModel as DyadicModel
lazy from jaxnet.models.ergm.model import ERGM as ERGM
lazy from jaxnet.models.ergm.terms.custom import NetworkTerm as NetworkTerm
lazy from jaxnet.models.field.model import Autologistic as Autologistic
lazy from jaxnet.models.latent.model import LatentSpace as LatentSpace
lazy from jaxnet.models.spatial.model import Spatial as Spatial
lazy from jaxnet.models.surveys.designs import sample_egos as sample_egos
lazy from jaxnet.models.surveys.designs import sample_referrals as sample_referrals
lazy from jaxnet.models.surveys.designs import sample_snowball as sample_snowball
lazy from jaxnet.models.surveys.referrals import volz_heckathorn as volz_heckathorn
lazy from jaxnet.models.surveys.scale_up import scale_up as scale_up
lazy from jaxnet.network.coordinates import DistanceMatrix as DistanceMatrix
lazy from jaxnet.network.coordinates import Euclidean as Euclidean
lazy from jaxnet.network.coordinates import LatLon as LatLon
lazy from jaxnet.network.coordinates import Manhattan as Manhattan
lazy from jaxnet.network.grouped import GroupedNetwork as GroupedNetwork
lazy from jaxnet.network.network import Network as Network
lazy from jaxnet.results.compare import compare as compare
lazy from jaxnet.results.fit import Fit as Fit
lazy from jaxnet.results.likely_ties import likely_ties as likely_ties
lazy from jaxnet.terms.custom import PairTerm as PairTerm

__version__ = "0.1.0"
__all__ = [name for name in dir() if not name.startswith("_")]
