import numpy as np
import pytest
from dm_env import specs
from helpers import debug_config, make_environments

from agent57_acme.algorithm.agent_networks import Networks
from agent57_acme.environments.spec import Spec


@pytest.mark.parametrize("newest", [True, False])
def test_novelty_sees_what_an_emulator_with_no_stack_shows(newest):
    def play(stack):
        settings = {"env.name": "pong", "env.frame_stack": stack, "intrinsic.newest_frame": newest}
        config = debug_config(overrides=settings)
        emulator = make_environments(config, 1)
        emulator.reset()
        for _ in range(30):
            emulator.send(np.zeros(1, np.int32))
            frames = emulator.receive().observation
        return Networks(emulator.spec, config), frames

    (networks, stack), (_, frame) = play(3), play(1)
    for_q, for_novelty = networks.views({}, stack)
    np.testing.assert_array_equal(for_q, stack)
    assert (stack[..., :1] != frame).any()
    np.testing.assert_array_equal(for_novelty, frame.repeat(3, axis=-1) if newest else stack)


@pytest.mark.parametrize(
    ("side", "dtype", "reward"),
    [
        (64, np.uint8, "ngu"),
        (84, np.float32, "ngu"),
        (84, np.uint8, "agent57_acme.algorithm.novelty.rnd:RandomDistillation"),
    ],
)
def test_other_images_and_plug_ins_keep_every_channel(side, dtype, reward):
    settings = {"env.frame_stack": 3, "intrinsic.newest_frame": True, "intrinsic.reward": reward}
    spec = Spec(specs.Array((side, side, 3), dtype), specs.DiscreteArray(2))
    image = np.random.default_rng(0).integers(256, size=(1, side, side, 3)).astype(dtype)
    _, for_novelty = Networks(spec, debug_config(overrides=settings)).views({}, image)
    np.testing.assert_array_equal(for_novelty, image)
