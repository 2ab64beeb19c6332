import pandas as pd
import pytest

import jaxnet as jn
from jaxnet.models.blocks.mixed import variational
from jaxnet.models.blocks.search.search import Search
from tests.blocks import naive


@pytest.mark.parametrize(
    ("model", "owner", "step"),
    [(jn.BlockModel(), Search, "_coarsened"), (jn.MixedMembership(3), variational, "_round")],
    ids=["blocks", "mixed"],
)
def test_a_stopped_fit_resumes_to_the_same_answer(model, owner, step, tmp_path, monkeypatch):
    net, original = naive.uneven(60, False, False), getattr(owner, step)
    monkeypatch.setattr("jaxnet.io.journal._SECONDS_A_FILE", -1)

    def fit(stop_at=None, **options):
        calls = []

        def counted(*arguments):
            calls.append(step)
            if len(calls) == stop_at:
                raise KeyboardInterrupt
            return original(*arguments)

        monkeypatch.setattr(owner, step, counted)
        return jn.fit(model, net, seed=0, **options), len(calls)

    whole, total = fit()
    with pytest.raises(KeyboardInterrupt):
        fit(total, checkpoint=tmp_path)
    resumed, left = fit(checkpoint=tmp_path)
    assert 0 < left < total / 2
    pd.testing.assert_frame_equal(resumed.table(), whole.table(), check_exact=True)
    assert resumed.memberships.equals(whole.memberships)
    assert (resumed.bic, list(tmp_path.iterdir())) == (whole.bic, [])
