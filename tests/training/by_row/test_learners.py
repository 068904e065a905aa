import numpy as np
import pytest
from support.training import exit_codes, guest, pooled, together

from blindalign import InputError, training
from blindalign.crypto.masks import CHUNK, NARROW_STEP

BASE = [np.zeros((2, 3)), np.zeros(())]


class Fixed:
    """Learns the same parameters in every round, whatever it is given."""

    def __init__(self, learned=BASE, rows=20, loss=1.0, start=None):
        self.learned, self.rows, self.loss, self.given = learned, rows, loss, []
        self.parameters = start or learned

    def get_parameters(self):
        return self.parameters

    def set_parameters(self, parameters):
        self.given.append(parameters)

    def set_scaling(self, scaling):
        self.scaling = scaling

    def train(self):
        self.parameters = self.learned
        return self.loss


def joining(learner, **options):
    return lambda invite: training.join_with(invite, learner, **options)


def average(*guests, init=BASE, **options):
    return together(lambda coordinator: coordinator.average(init=init, **options), *guests)


def test_all_end_with_the_mean_weighted_by_rows_in_the_learners_shapes():
    rng, rows = np.random.default_rng(0), [20, 30, 10**9]
    shapes = [(CHUNK + 5,), (3, 1, 2), ()]
    learners = [Fixed([rng.normal(size=s).astype(np.float32) for s in shapes], n, n % 7) for n in rows]
    results = average(*map(joining, learners), init=[np.zeros(shape) for shape in shapes])
    for place, shape in enumerate(shapes):
        expected = np.average([np.float64(each.learned[place]) for each in learners], axis=0, weights=rows)
        finals = [result.parameters[place] for result in results] + [each.given[-1][place] for each in learners]
        assert all(final.shape == shape and np.array_equal(final, finals[0]) for final in finals)
        assert np.abs(finals[0] - expected).max() <= 12 * NARROW_STEP
    assert results[0].converged and results[0].scaling.rows == sum(rows)
    assert results[1].report.losses == pytest.approx([np.average([n % 7 for n in rows], weights=rows)] * 2)


def test_a_guests_base_model_is_relayed_to_the_others():
    first, base = Fixed(), [np.arange(6).reshape(2, 3), np.array(0.1)]
    results = average(joining(first), joining(Fixed(), init=base), init=None)
    assert all(map(np.array_equal, first.given[0], base))
    # Only the uploads' noise moves this model of zeros.
    assert results[0].converged and len(results[0].report.losses) == 2
    assert "the base model of south" in results[1].report.learned["north"].lower()


def test_scale_gives_each_learner_the_pooled_statistics():
    rows = np.random.default_rng(0).normal(size=(40, 3)) * [1e-3, 1e9, 0] + 7
    first = Fixed()
    average(joining(first, scale=rows[:20]), joining(Fixed(), scale=rows[20:]))
    assert first.scaling.means == pytest.approx(rows.mean(axis=0))
    assert first.scaling.factors == pytest.approx([*1 / rows.std(axis=0)[:2], 0], rel=1e-9, abs=0)


@pytest.mark.parametrize(
    ("learner", "cause"),
    [
        (Fixed([np.zeros((2, 3)), np.array(np.nan)]), "array 1 holds a value that is not finite"),
        (Fixed([np.full((2, 3), -1e8), np.zeros(())]), "array 0 holds a value that is not finite or could overflow"),
        (Fixed([np.zeros(7)], start=BASE), "changed their shapes"),
        (Fixed(loss=np.inf), "loss of round 1 is not finite"),
        (Fixed(loss=1e60), "could overflow"),
        (Fixed(loss=None), "must return its mean loss"),
    ],
)
def test_a_learner_that_goes_wrong_stops_the_run(learner, cause):
    results = average(joining(Fixed()), joining(learner))
    assert exit_codes(results) == [3, 3, 2] and cause in str(results[2])


@pytest.mark.parametrize("rows", [20, 10**6])
def test_whether_a_guest_stops_does_not_depend_on_its_row_count(rows):
    large = Fixed([np.full((2, 3), 1e7), np.zeros(())], rows)
    assert exit_codes(average(joining(Fixed(rows=1000)), joining(large))) == [3, 3, 2]


def test_a_learners_own_exception_reaches_its_caller_and_nobody_else():
    class Broken(Fixed):
        def train(self):
            raise ZeroDivisionError("private")

    *others, own = average(joining(Fixed()), joining(Broken()))
    assert isinstance(own, ZeroDivisionError) and exit_codes(others) == [3, 3]
    assert all("south" in str(error) and "private" not in str(error) for error in others)


@pytest.mark.parametrize(
    ("second", "init", "codes", "cause"),
    [
        (joining(Fixed([np.zeros((3, 2)), np.zeros(())])), BASE, [3, 3, 3], "shapes of their parameters"),
        (joining(Fixed(), scale=np.ones((20, 2))), BASE, [3, 3, 3], "columns to scale"),
        (guest(pooled()), BASE, [3, 3, 3], "south brings a table"),
        (joining(Fixed()), None, [3, 3, 3], "Nobody gave a base model"),
        (joining(Fixed()), [np.zeros(7)], [2, 3, 3], "wrong shape"),
        (joining(Fixed()), [np.zeros((2, 3)), np.array(np.inf)], [2, 3, 3], "not finite"),
        (joining(Fixed(), init=[np.zeros((2, 3)), np.array(1e9)]), None, [3, 3, 2], "could overflow"),
    ],
)
def test_parties_that_do_not_fit_together(second, init, codes, cause):
    results = average(joining(Fixed()), second, init=init)
    assert exit_codes(results) == codes and cause in str(results[codes.index(min(codes))])


def test_an_unfit_learner_is_refused_before_dialling():
    mistakes = [
        (object(), {}, "lacks rows"),
        (Fixed(rows=-1), {}, "its number of rows"),
        (Fixed(rows=19), {}, "has 19 rows to train on. It needs 20"),
        (Fixed([np.array(["a"])]), {}, "real numbers"),
        (Fixed(), {"init": [np.zeros(2)]}, "wrong shape"),
        (Fixed(), {"scale": np.ones((3, 2))}, "as many rows"),
        (Fixed(), {"scale": np.full((20, 2), [1, np.nan])}, "Column 1 of scale="),
    ]
    with training.Coordinator(["north", "south"]) as coordinator:
        for learner, options, cause in mistakes:
            with pytest.raises(InputError, match=cause):
                training.join_with(coordinator.invites["north"], learner, **options)
