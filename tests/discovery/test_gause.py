"""Gause's cultures of Paramecium caudatum and P. aurelia, alone and in competition."""

import numpy as np
import pandas as pd
import pytest

import verode


@pytest.fixture(scope="module")
def competition_table(reference_data):
    return pd.read_csv(reference_data / "measured" / "gause_competition.csv")


@pytest.mark.parametrize(("species", "rate", "capacity"), [("caudatum", 0.93, 200), ("aurelia", 0.76, 544)])
def test_a_monoculture_gives_a_verified_logistic_law(reference_data, species, rate, capacity):
    found = verode.discover(pd.read_csv(reference_data / "measured" / f"gause_{species}.csv"))
    assert found.model is not None, found.verdict
    constants = found.model.constants.set_index("term").value.to_dict()
    assert constants.keys() == {"n", "n**2"}
    assert (constants["n"], -constants["n"] / constants["n**2"]) == pytest.approx((rate, capacity), rel=0.1)


def test_neither_species_appears_from_nothing_in_the_model_of_three_cultures(competition_table):
    found = verode.discover(competition_table, run="Treatment")
    assert found.model is not None, found.verdict
    for treatment, present, absent in (("Pc", "caud", "aur"), ("Pa", "aur", "caud")):
        x = found.model.simulate({present: 20.0, absent: 0.0}, np.linspace(0, 25, 26))
        final_state = dict(zip(found.model.states, x[-1], strict=True))
        culture = competition_table[competition_table.Treatment == treatment]
        plateau = culture[present][culture.Day > 12].mean()
        assert final_state == {present: pytest.approx(plateau, rel=0.1), absent: 0}


def test_the_mixture_alone_is_not_identified(competition_table):
    mixture = competition_table.query("Treatment == 'Mixture'").drop(columns="Treatment")
    assert not verode.discover(mixture).identified
