"""The design of `bench ablate`, the effects that it gives, and their simulation."""

import math

import numpy as np
import pytest

from orchestrator.stats.factorial import (
    Effect,
    cost_effects,
    is_worth_keeping,
    plan_arms,
    plan_repeats,
    score_effects,
)
from scripts.simulate import QUICK, SHAPES
from scripts.simulate_ablation import INTERPLAY, SIZES, false_findings, finds_a_gain, interplay

ARMS = plan_arms(7)


def values(value, repeats=1):
    return [[value(arm)] * repeats for arm in ARMS]


@pytest.mark.parametrize("parts", [1, 2, 3, 4, 5, 7, 8, 9, 12, 13, 20, 25, 44])
def test_no_part_and_no_pair_of_parts_can_pass_for_another_part(parts):
    signs = np.where(plan_arms(parts), 1, -1)
    assert signs[0].min() == 1
    assert len(signs) <= 2 * parts + 14
    assert not signs.sum(axis=0).any()
    assert (signs.T @ signs == len(signs) * np.eye(parts)).all()
    assert not np.einsum("ri,rj,rk->ijk", signs, signs, signs).any()


@pytest.mark.parametrize(
    ("runs", "arms", "tasks", "repeats"),
    [(5, 16, 1, 1), (8, 16, 1, 1), (9, 16, 1, 2), (1, 4, 1, 4), (1, 4, 10, 1), (1, 2, 40, 2)],
)
def test_runs_are_rounded_up_to_whole_designs(runs, arms, tasks, repeats):
    assert plan_repeats(runs, arms, tasks) == repeats


@pytest.mark.parametrize("low", [0, 50])
@pytest.mark.parametrize("needed", range(7))
def test_the_one_needed_part_is_named_and_no_other(needed, low):
    effects = score_effects(ARMS, [values(lambda arm: 100 if arm[needed] else low)])
    assert [effect.sign for effect in effects] == [part == needed for part in range(7)]
    assert [effect.size for effect in effects] == [(100 - low) * (n == needed) for n in range(7)]


def test_scores_that_never_vary_do_not_prove_that_nothing_matters():
    effect, *_ = score_effects(ARMS, [values(lambda _: 80)])
    assert effect.size == 0 and effect.interval[1] > 40


def test_tasks_weigh_the_same_and_their_difficulty_is_no_noise():
    tasks = [values(lambda arm: 90 - 20 * arm[2]), values(lambda _: 10)]
    assert score_effects(ARMS, tasks)[2].size == -10
    assert score_effects(ARMS, tasks)[2].sign == -1


def test_an_interval_covers_whatever_the_missing_runs_would_score():
    scores = values(lambda arm: 100 * arm[0], repeats=4)
    scores[0][0] = scores[2][0] = None
    low, high = score_effects(ARMS, [scores])[1].interval
    for score in (0, 100):
        scores[0][0] = scores[2][0] = score
        assert low <= score_effects(ARMS, [scores])[1].size <= high
    assert score_effects(ARMS, [scores, values(lambda _: None, 4)]) is None


def test_a_part_that_doubles_the_cost_is_dearer_and_an_unknown_cost_gives_no_effect():
    costs = values(lambda arm: 1.0 + arm[3], repeats=2)
    assert [effect.sign for effect in cost_effects(ARMS, [costs])] == [0, 0, 0, 1, 0, 0, 0]
    costs[5][1] = None
    assert cost_effects(ARMS, [costs]) is None


@pytest.mark.parametrize(
    ("score", "cost", "kept"),
    [
        (Effect(3, (1, 5)), None, True),
        (Effect(20, (-5, 45)), None, True),
        (Effect(2, (-5, 9)), Effect(1, (0.5, 2)), False),
        (Effect(0, (-5, 5)), Effect(-1, (-2, -0.5)), True),
        (Effect(-9, (-15, -3)), Effect(-1, (-2, -0.5)), False),
    ],
)
def test_a_part_is_kept_if_it_helps_or_may_help_or_saves_money(score, cost, kept):
    assert is_worth_keeping(score, cost, 5) == kept


@pytest.mark.parametrize("size", ["1 part, 16 runs", "7 parts, 16 runs", "7 parts, 64 runs"])
def test_a_useless_part_is_named_in_at_most_one_experiment_in_twenty(size):
    limit = 0.05 + 2 * math.sqrt(0.05 * 0.95 / QUICK)
    assert max(false_findings(draw, SIZES[size], QUICK) for draw, _ in SHAPES.values()) <= limit


def test_the_experiment_needs_about_a_quarter_of_the_runs():
    assert finds_a_gain(48, 200)[0] == pytest.approx(finds_a_gain(192, 200)[1], abs=0.15)


@pytest.mark.parametrize("truth", ["Two work only together", "Two stand in for each other"])
def test_two_parts_that_depend_on_each_other_are_kept_and_blamed_on_no_third(truth):
    found = interplay(INTERPLAY[truth], 64, 100)
    assert found.lean_works == 1 and found.useless_named <= 0.05 and found.all_named > 0.7
