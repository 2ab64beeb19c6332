"""Every feature that is timed, by name and in the table's order."""

from scripts.benchmarks import model_features, network_features, unobserved_features

_GROUPS = *network_features.GROUPS, *model_features.GROUPS, *unobserved_features.GROUPS
FEATURES = {each.name: each for group in _GROUPS for each in group()}
