import numpy as np
import pytest

from agent57_acme.environments.disco_maze import DiscoMaze
from agent57_acme.environments.key_door import KeyDoor
from agent57_acme.environments.slalom import Slalom

UP, DOWN, LEFT, RIGHT = range(4)


def play(task, actions):
    task.reset()
    return [task.step(action) for action in actions]


def test_the_goal_takes_the_key_and_47_moves():
    way = [DOWN] * 9 + [RIGHT] * 9 + [UP] * 9 + [RIGHT] * 11 + [DOWN] * 9
    steps = play(KeyDoor(0), way)
    assert [step.reward for step in steps] == [0] * 46 + [1]
    assert steps[-1].discount == 0


def test_an_inset_takes_the_key_door_and_goal_off_the_corners():
    way = [DOWN] * 7 + [RIGHT] * 7 + [UP] * 5 + [RIGHT] * 11 + [DOWN] * 5
    assert [step.reward for step in play(KeyDoor(0, inset=2), way)] == [0] * 34 + [1]
    along_the_walls = [DOWN] * 9 + [RIGHT] * 9 + [UP] * 9 + [RIGHT] * 11
    assert play(KeyDoor(0, inset=2), along_the_walls)[-1].observation.tolist() == [0, 9, 0]


@pytest.mark.parametrize("options", [{"side": 1}, {"inset": -1}, {"inset": 1.5}, {"inset": 9}])
def test_a_key_that_cannot_be_placed_is_refused(options):
    with pytest.raises(ValueError, match="inset a whole number"):
        KeyDoor(0, **options)


def test_the_door_stays_shut_without_the_key():
    steps = play(KeyDoor(0, max_steps=20), [RIGHT] * 20)
    assert steps[-1].observation.tolist() == [0, 9, 0]
    assert (steps[-1].last(), steps[-1].discount) == (True, 1)


@pytest.mark.parametrize("seed", range(5))
def test_a_disco_maze_is_a_tree_that_a_wall_follower_covers(seed):
    maze = DiscoMaze(seed, side=9)
    image, heading, turns = maze.reset().observation, 0, (UP, RIGHT, DOWN, LEFT)
    walls = image[..., [0, 2]].any(axis=-1)
    assert (~walls).sum() == 16 + 15  # The rooms, and one passage fewer.
    for _ in range(2 * 30):
        ((row, column),) = np.argwhere(image[..., 1])
        blocked = walls[[row - 1, row, row + 1, row], [column, column + 1, column, column - 1]]
        heading = next(h % 4 for h in range(heading - 1, heading + 3) if not blocked[h % 4])
        step = maze.step(turns[heading])
        assert step.mid()
        assert (step.observation[walls] != image[walls]).any()
        image = step.observation
    assert maze.get_info() == {"coverage": 1}
    assert (maze.reset().observation[..., [0, 2]].any(axis=-1) != walls).any()
    assert any(maze.step(UP).discount == 0 for _ in range(8))


@pytest.mark.parametrize("seed", range(5))
def test_the_slalom_pays_for_its_gates_only_at_the_finish(seed):
    slalom = Slalom(seed, gates=3, delay=7)
    steps = [slalom.reset()]
    while not steps[-1].last():
        steps.append(slalom.step(1 + np.sign(steps[-1].observation["course"][0] - 5)))
    assert [step.reward for step in steps[1:]] == [0] * 21 + [1]
    assert steps[-1].discount == 0
