"""Each recorded study, very small, through its own notebook."""

import json

import pytest

from neuroprior.publishing import execution

TINY = {"neurons": 11, "gains": "[1,4]", "test_trials": 2000}
STUDIES = {
    "population_fits": {"polynomial_iterations": 5, "qdn_iterations": 5, "optimum_trials": 10_000},
    "population_gains": {"iterations": 5, "seeds": 2, "optimum_trials": 10_000},
    "population_emergence": {"iterations": 5, "seeds": 2},
    "population_lesions": {"iterations": 5, "seeds": 2},
}


@pytest.mark.parametrize("name", STUDIES)
def test_other_parameters_make_their_own_record_and_say_so(tmp_path, name):
    execution.run(name, TINY | STUDIES[name], tmp_path)
    assert json.loads((tmp_path / "record.json").read_text())["config"]["gains"] == [1, 4]
    assert "You changed neurons, gains" in (tmp_path / f"{name}.ipynb").read_text()
