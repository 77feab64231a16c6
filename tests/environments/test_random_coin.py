import numpy as np
import pytest

from agent57_acme.environments.random_coin import RandomCoin

UP, DOWN, LEFT, RIGHT = range(4)


def cells(timestep, side=15):
    """Returns the agent's and the coin's (row, column)."""
    return np.rint((timestep.observation + 1) * (side - 1) / 2).astype(int).reshape(2, 2)


def away_from_the_coin(timestep):
    agent, coin = cells(timestep)
    return UP if coin[0] > agent[0] else DOWN


@pytest.mark.parametrize("seed", range(5))
def test_the_shortest_path_ends_on_the_coin_with_the_only_reward(seed):
    environment = RandomCoin(seed)
    rows, columns = np.diff(cells(environment.reset()), axis=0)[0]
    path = [DOWN] * rows + [UP] * -rows + [RIGHT] * columns + [LEFT] * -columns
    *before, last = (environment.step(action) for action in path)
    assert all(step.mid() and (step.reward, step.discount) == (0, 1) for step in before)
    assert last.last()
    assert (last.reward, last.discount) == (1, 0)
    assert environment.step(UP).first()


def test_walls_stop_the_agent_and_step_200_truncates():
    environment = RandomCoin(0)
    start = environment.reset()
    action = away_from_the_coin(start)
    steps = [environment.step(action) for _ in range(201)]
    assert [int(step.step_type) for step in steps] == [1] * 199 + [2, 0]
    assert (steps[199].reward, steps[199].discount) == (0, 1)
    expected = cells(start)
    expected[0, 0] = 0 if action == UP else 14
    np.testing.assert_array_equal(cells(steps[199]), expected)


def test_the_coin_on_the_final_step_is_a_termination():
    environment = RandomCoin(0, side=2, max_steps=1)
    steps = [environment.step(DOWN) for _ in range(100)]
    assert {(s.reward, s.discount) for s in steps if s.last()} == {(0, 1), (1, 0)}


def test_agent_and_coin_start_on_any_two_different_cells():
    environment = RandomCoin(0, side=2)
    starts = {tuple(map(tuple, cells(environment.reset(), 2))) for _ in range(200)}
    assert len(starts) == 4 * 3
    assert all(agent != coin for agent, coin in starts)


def test_the_image_shows_what_the_coordinates_do_for_the_same_seed():
    coordinates, image = RandomCoin(3), RandomCoin(3, image=True)
    for _ in range(5):
        planes = image.observation_spec().validate(image.reset().observation)
        shown = [np.argwhere(planes[..., plane])[0] for plane in range(2)]
        np.testing.assert_array_equal(shown, cells(coordinates.reset()))
        assert planes.sum() == 2


@pytest.mark.parametrize("options", [{"side": 1}, {"max_steps": 0}])
def test_an_impossible_room_is_refused(options):
    with pytest.raises(ValueError, match="at least"):
        RandomCoin(0, **options)


@pytest.mark.parametrize("image", [False, True])
def test_a_hidden_coin_is_the_same_game_with_only_the_agent_shown(image):
    shown, hidden = (RandomCoin(1, side=3, image=image, hidden=h) for h in (False, True))
    rewards = 0
    for action in np.random.default_rng(0).integers(4, size=100):
        whole, part = shown.step(action), hidden.step(action)
        hidden.observation_spec().validate(part.observation)
        np.testing.assert_array_equal(part.observation, np.split(whole.observation, 2, axis=-1)[0])
        assert part[:3] == whole[:3]
        rewards += part.reward or 0
    assert rewards > 1
