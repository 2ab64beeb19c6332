"""Open a saved fit."""

import json
from collections.abc import Callable

from jaxnet.errors import InputError, ModelError
from jaxnet.io.files import FilePath
from jaxnet.results import storage
from jaxnet.results.fit import Fit
from jaxnet.results.model import Model
lazy from jaxnet.models.blocks.mixed.model import MixedMembership
lazy from jaxnet.models.blocks.model import BlockModel
lazy from jaxnet.models.dyadic import DyadicModel
lazy from jaxnet.models.ergm.model import ERGM
lazy from jaxnet.models.field.model import Autologistic
lazy from jaxnet.models.latent.model import LatentSpace
lazy from jaxnet.models.spatial.model import Spatial

# By `Model.kind`. Only the one that a file holds is imported.
MODELS: dict[str, Callable[[], type[Model]]] = {
    "spatial": lambda: Spatial,
    "ergm": lambda: ERGM,
    "latent": lambda: LatentSpace,
    "blocks": lambda: BlockModel,
    "mixed_membership": lambda: MixedMembership,
    "autologistic": lambda: Autologistic,
    "dyadic": lambda: DyadicModel,
}


def load(path: FilePath, model: Model | None = None) -> Fit:
    """The fit that `fit.save(path)` wrote.

    A file holds no code. If the model had a function or module of your own, pass it again as
    `model` to predict, simulate or plot.
    """
    kind, spec, fields = storage.read(path)
    if kind not in MODELS:
        raise InputError(f"{path} holds a model of the unknown kind {kind!r}. Upgrade jaxnet.")
    if model is None:
        try:
            model = MODELS[kind]().from_spec(spec)
        except (KeyError, IndexError, TypeError) as error:
            raise InputError(f"{path} is damaged: its model cannot be read ({error}).") from None
    elif not isinstance(model, MODELS[kind]()) or json.loads(json.dumps(model.to_spec())) != spec:
        raise ModelError(f"{path} holds a fit of another model: {fields['title']}.")
    return Fit(model=model, **fields)
