import numpy as np

from edgel.tracking import kalman
from edgel.tracking.kalman import Motion


def test_the_filter_is_the_textbooks_for_many_objects_at_once():
    rng, step, noise = np.random.default_rng(0), np.eye(8) + np.eye(8, k=4), np.array([0.5, 2, 1, 0.01])
    measured = np.arange(9)[:, None, None] * rng.normal(0, (4, 4, 2, 0), (3, 4)) + rng.normal(
        0, (1, 1, 1, 0), (9, 3, 4)
    )
    singles = [Motion.starting(state, 100) for state in measured[0]]
    for states in measured[1:]:
        motion = Motion.gathered(singles, 100)
        motion.predict()
        motion.correct(states, noise)
    units = np.tile([100, 100, 1, 1], 2)
    for single, states in zip(singles, measured.swapaxes(0, 1), strict=True):
        mean, covariance = (
            np.append(states[0], np.zeros(4)),
            np.diag((np.append(kalman.JITTER, kalman.FIRST_SPEED) * units) ** 2),
        )
        for state in states[1:]:
            mean = step @ mean
            covariance = step @ covariance @ step.T + np.diag(
                (np.append(kalman.JITTER, kalman.ACCELERATION) * units) ** 2
            )
            gain = covariance[:, :4] @ np.linalg.inv(covariance[:4, :4] + np.diag(noise**2))
            mean, covariance = mean + gain @ (state - mean[:4]), covariance - gain @ covariance[:4]
        np.testing.assert_allclose(single.state, mean[:4])
        np.testing.assert_allclose(single.variance, covariance.diagonal()[:4])
        np.testing.assert_allclose(single.velocity, complex(*mean[4:6]))


def test_motion_coasts_through_the_half_turn_and_grows_unsure():
    def truth(n):
        return np.array([3.0 * n, 50 - 2 * n, (150 + 4 * n + 180) % 360 - 180, 0])

    motion = Motion.starting(truth(0), 100)
    for n in range(1, 31):
        motion.predict()
        if n <= 20:
            motion.correct(truth(n), np.full(4, 1e-3))
            sure = motion.spread
    np.testing.assert_allclose(motion.error(truth(30)), 0, atol=0.1)
    assert np.all(motion.spread > 3 * sure)


def test_a_leap_gives_no_velocity():
    motion = Motion.starting(np.zeros(4), 100)
    motion.predict()
    motion.correct(np.array([300.0, 0, 0, 0]), np.ones(4))
    motion.predict()
    assert motion.state.tolist() == [300, 0, 0, 0]
