import numpy as np
import pytest

import fairops
from fairops.errors import NoModelError
from tests.support import loans


@pytest.mark.usefixtures("store")
def test_a_card_with_no_columns_is_refused_for_its_true_cause():
    labels = np.random.default_rng(0).choice(["good", "bad"], 1500, p=[0.95, 0.05])
    frame = loans(1500)[["income", "sex"]].assign(repaid=labels)
    roles = {"target": "repaid", "favourable": "good", "sensitive": "sex"}
    search = {"learners": "scorecard", "methods": "plugin", "trials": 1, "jobs": 1}
    with pytest.raises(NoModelError, match="because it does not clearly beat a constant answer"):
        fairops.tune(frame, progress=False, **roles, **search)
