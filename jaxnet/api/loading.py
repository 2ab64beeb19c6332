"""Open a saved fit."""

import json

from jaxnet.errors import InputError, ModelError
from jaxnet.io.files import FilePath
from jaxnet.models.blocks.mixed.model import MixedMembership
from jaxnet.models.blocks.model import BlockModel
from jaxnet.models.dyadic import DyadicModel
from jaxnet.models.ergm.model import ERGM
from jaxnet.models.field.model import Autologistic
from jaxnet.models.latent.model import LatentSpace
from jaxnet.models.spatial.model import Spatial
from jaxnet.results import storage
from jaxnet.results.fit import Fit
from jaxnet.results.model import Model

MODELS: dict[str, type[Model]] = {
    model.kind: model
    for model in (
        Spatial,
        ERGM,
        LatentSpace,
        BlockModel,
        MixedMembership,
        Autologistic,
        DyadicModel,
    )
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
            model = MODELS[kind].from_spec(spec)
        except (KeyError, IndexError, TypeError) as error:
            raise InputError(f"{path} is damaged: its model cannot be read ({error}).") from None
    elif not isinstance(model, MODELS[kind]) or json.loads(json.dumps(model.to_spec())) != spec:
        raise ModelError(f"{path} holds a fit of another model: {fields['title']}.")
    return Fit(model=model, **fields)
