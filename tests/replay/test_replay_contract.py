"""What the actor and the learner may expect of either replay."""

import contextlib
import itertools
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import jax
import numpy as np
import pytest
from dm_env import specs
from helpers import Play, debug_config, debug_networks, quick_jit, random_weights

from agent57_acme import compat
from agent57_acme.algorithm.agent_networks import Networks
from agent57_acme.environments.spec import Spec
from agent57_acme.environments.steps import STEP_WIDTH, Sequences, columns, unpack
from agent57_acme.replay.device import DeviceReplay, ring_rows
from agent57_acme.replay.device_files import read_device_replay, write_device_replay
from agent57_acme.replay.protocols import Block

BLOCK = 4
PATIENCE = 60  # Seconds after which a wait is taken to be endless.


class OnDevice:
    def __init__(self, networks, cleanup, saved):
        self.source = DeviceReplay(networks, ring_rows(networks.config), jax.random.PRNGKey(0))
        self.make_writer = self.source.make_writer
        self.restored = saved and read_device_replay(self.source, saved)

    def save(self, folder):
        write_device_replay(self.source, folder, threads=2)

    def flush(self):
        pass


class OnReverb:
    def __init__(self, networks, cleanup, saved):
        reverb = pytest.importorskip("reverb")
        compat.require_stack()
        from agent57_acme.replay import reverb_files, reverb_server, reverb_table

        self._config, self._cleanup, self._writers = networks.config, cleanup, []
        limiter = reverb.rate_limiters.MinSize(self._config.replay.min_sequences)
        table = reverb_table.make_replay_table(self._config, limiter)
        scratch, adapted = (Path(cleanup.enter_context(TemporaryDirectory())) for _ in range(2))
        self.restored = saved and reverb_files.adapt_checkpoint(saved, [table], adapted)
        self._server = reverb_server.PrivateServer([table], None, "", scratch, saved and adapted)
        self.save = lambda to: reverb_files.write_reverb_replay(self._server.make_client(), to)
        cleanup.callback(self._server.stop)
        self._writer_class, client = reverb_table.ReverbWriter, self._server.make_client()
        batches = reverb_table.read_batches(client, self._config.learner.batch_size)
        self.source = reverb_table.ReverbSource(batches, client, self._config)
        cleanup.callback(self.source.close)

    def make_writer(self):
        self._writers.append(self._writer_class(self._server.make_client(), self._config))
        self._cleanup.callback(self._writers[-1].close)
        return self._writers[-1]

    def flush(self):
        for writer in self._writers:
            writer.flush()


@pytest.fixture(params=[OnDevice, OnReverb], ids=["device", "reverb"])
def make_replay(request):
    with contextlib.ExitStack() as cleanup:
        yield lambda networks, saved=None: request.param(networks, cleanup, saved)


def batches(replay):
    """Yields samples as NumPy arrays, and fails if it is still being asked after `PATIENCE`."""
    replay.flush()
    deadline = time.monotonic() + PATIENCE
    while time.monotonic() < deadline:
        if sample := replay.source.sample():
            yield jax.tree.map(np.array, sample)
    pytest.fail("Replay never served what the test waited for.")


@pytest.mark.parametrize(
    ("algorithm", "overrides"),
    [
        ("agent57", {}),
        ("r2d2", {"env.name": "pong", "env.max_frames": 72}),
    ],
    ids=["coin", "pong with burn-in and stacked frames"],
)
def test_sequences_equal_what_the_environments_of_two_actors_produced(
    make_replay, algorithm, overrides
):
    resolved = {"actor.count": 2, "actor.environments": 2, "replay.priority_exponent": 0.0}
    networks = debug_networks(algorithm, {**overrides, **resolved})
    replay, blocks = make_replay(networks), 9
    plays = [Play(networks, 2, seed, replay.make_writer()) for seed in (0, 2)]
    for count in range(1, blocks + 1):
        for play in plays:
            play.run_until(count)

    written = {}  # Observations and states, by their packed steps.
    unroll, params = quick_jit(networks.q.unroll), (random_weights(networks).q,)
    for play in plays:
        seen, actions, (_, packed) = play.timesteps, play.actions, play.blocks.stream()
        steps, previous = columns(packed), np.where(seen.first(), -1, np.roll(actions, 1, axis=1))
        assert seen.last().any(axis=1).all()
        np.testing.assert_array_equal(
            [*steps[:4], steps.previous_action, steps.action],
            np.array([seen.first(), seen.last(), seen.discount, seen.reward, previous, actions])[
                ..., : blocks * BLOCK
            ],
        )
        state = np.zeros(networks.q.state_shape(2), np.float32)
        for start in range(0, blocks * BLOCK - networks.config.replay.sequence_length + 1, BLOCK):
            whole = slice(start, start + networks.config.replay.sequence_length)
            for e in range(2):
                observation = seen.observation[e, whole]
                written.setdefault(packed[e, whole].tobytes(), []).append((observation, state[e]))
            block = slice(start, start + BLOCK)
            inputs = seen.observation[:, block], unpack(packed[:, block])
            state = np.array(unroll(params, (state,), *inputs)[1][0])

    read = set()
    for sample in batches(replay):
        (observations,) = jax.tree.leaves(sample.sequences.observation)
        for observation, steps, state in zip(observations, *sample.sequences[1:], strict=True):
            matches = {
                (steps.tobytes(), index)
                for index, expected in enumerate(written[steps.tobytes()])
                if np.array_equal(observation, expected[0])
                and np.allclose(state, expected[1], atol=1e-4)
            }
            assert matches
            read |= matches
        if len(read) == 4 * (blocks - networks.config.replay.sequence_blocks + 1):
            break


def numbered_networks(**replay):
    """One environment whose observation has parts of several types."""
    overrides = {
        "actor": {"count": 1, "environments": 1},
        "learner.batch_size": 64,
        "replay": {"min_sequences": 1, "priority_exponent": 0.5, **replay},
    }
    observations = {"number": specs.Array((), np.int32), "pixels": specs.Array((3,), np.uint8)}
    return Networks(Spec(observations, specs.DiscreteArray(2)), debug_config("ngu", overrides))


class Numbered:
    """Writes blocks that show their own number. A sequence is known by that of its first block."""

    def __init__(self, replay, start=0):
        self._writer, self._next = replay.make_writer(), start
        self.write(None)

    def write(self, *priorities):
        for priority in priorities:
            number, self._next = self._next, self._next + 1
            steps = Sequences(
                {"number": np.full((1, BLOCK), number, np.int32), "pixels": pixels([number])},
                np.full((1, BLOCK, STEP_WIDTH), number, np.float32),
                np.full((1, 1, 2, 16), number, np.float32),
            )
            self._writer.write(Block(steps, priority and np.array([priority], np.float32)))
        return self


def pixels(numbers):  # [...] -> [..., BLOCK, 3]
    pattern = 37 * np.arange(BLOCK * 3).reshape(BLOCK, 3)
    return np.multiply.outer(np.add(numbers, 1), pattern).astype(np.uint8)


def numbers_in(sample):
    """Checks that each sequence is two consecutive blocks, and returns the first's number."""
    number, frames = jax.tree.leaves(sample.sequences.observation)
    blocks = number[:, :1] + np.arange(2)
    np.testing.assert_array_equal(number, blocks.repeat(BLOCK, axis=1))
    np.testing.assert_array_equal(frames, pixels(blocks).reshape(frames.shape))
    np.testing.assert_array_equal(sample.sequences.packed_steps[..., 0], number)
    np.testing.assert_array_equal(sample.sequences.core_state[:, 0, 0, 0], number[:, 0])
    return number[:, 0]


def await_distribution(replay, expected):
    """Returns the first batch to hold all of `expected` with its probabilities, and no other.

    Reverb's batches are drawn ahead, so a change takes a few of them to show.
    """
    for sample in batches(replay):
        numbers = numbers_in(sample).tolist()
        if set(numbers) == set(expected) and np.allclose(
            sample.probability, [expected[number] for number in numbers], rtol=1e-4
        ):
            return sample
    return None


def assert_frequencies(replay, expected):
    await_distribution(replay, expected)
    drawn = np.concatenate([numbers_in(s) for s in itertools.islice(batches(replay), 50)])
    numbers, counts = np.unique(drawn, return_counts=True)
    frequencies = dict(zip(numbers.tolist(), counts / len(drawn), strict=True))
    assert frequencies == pytest.approx(expected, abs=0.05)  # Over five standard deviations.


def test_sampling_follows_priority_to_the_exponent(make_replay):
    replay = make_replay(numbered_networks())
    Numbered(replay).write(1, 4, 9, 16)
    assert_frequencies(replay, {0: 0.1, 1: 0.2, 2: 0.3, 3: 0.4})


def test_updated_priorities_change_the_sampling(make_replay):
    replay = make_replay(numbered_networks())
    Numbered(replay).write(1, 1, 1)
    sample = await_distribution(replay, dict.fromkeys(range(3), 1 / 3))
    replay.source.update_priorities(sample.keys, np.float32([49, 1, 4])[numbers_in(sample)])
    assert_frequencies(replay, {0: 0.7, 1: 0.1, 2: 0.2})


def test_blocks_of_different_writers_are_never_joined(make_replay):
    replay = make_replay(numbered_networks())
    slow, fast = Numbered(replay), Numbered(replay, start=100)
    for _ in range(2):
        fast.write(1)
        slow.write(1)
        fast.write(1)
    assert_frequencies(replay, dict.fromkeys([0, 1, 100, 101, 102, 103], 1 / 6))


def test_nothing_is_served_before_min_sequences(make_replay):
    replay = make_replay(numbered_networks(min_sequences=3))
    writer = Numbered(replay).write(1, 1)
    replay.flush()
    assert [replay.source.sample() for _ in range(3)] == [None] * 3
    writer.write(1)
    np.testing.assert_allclose(next(batches(replay)).probability, 1 / 3, rtol=1e-5)


def survivors(replay, newest):
    """Returns the sequences held once `newest` is, given that all have one priority."""
    for sample in batches(replay):
        probability = sample.probability[numbers_in(sample) == newest]
        if len(probability):
            return list(range(newest + 1 - round(1 / probability[0]), newest + 1))
    return None


def test_the_oldest_sequences_leave_whatever_their_priority(make_replay):
    replay = make_replay(numbered_networks(capacity=4 * BLOCK))
    Numbered(replay).write(*[1e6] * 9, *[1] * 6)
    held = survivors(replay, newest=14)
    assert len(held) in (4, 5)  # The ring has room for one more block from each environment.
    assert_frequencies(replay, dict.fromkeys(held, 1 / len(held)))


@pytest.mark.parametrize("later", [4, 12], ids=["just evicted", "rows reused"])
def test_keys_of_sequences_that_have_left_are_ignored(make_replay, later):
    replay = make_replay(numbered_networks(capacity=4 * BLOCK))
    writer = Numbered(replay).write(1, 1)
    stale = await_distribution(replay, {0: 0.5, 1: 0.5})
    writer.write(*[1] * (later + 1))
    held = survivors(replay, newest=later + 2)
    fresh = await_distribution(replay, dict.fromkeys(held, 1 / len(held)))
    replay.source.update_priorities(stale.keys, np.full(64, 1e6, np.float32))

    # Updates apply in order, so when this one shows, the stale one has been dealt with.
    newest = fresh.keys[numbers_in(fresh) == held[-1]][:1]
    replay.source.update_priorities(newest.repeat(64, axis=0), np.full(64, 4, np.float32))
    assert_frequencies(replay, {n: (1 + (n == held[-1])) / (len(held) + 1) for n in held})


@pytest.mark.parametrize("sequences", [3, 100], ids=["smaller", "larger"])
def test_saved_replay_keeps_its_priorities_under_another_size_and_exponent(
    make_replay, tmp_path, sequences
):
    replay = make_replay(numbered_networks(capacity=6 * BLOCK))
    Numbered(replay).write(*[1] * 20)
    held = survivors(replay, newest=19)
    sample = await_distribution(replay, dict.fromkeys(held, 1 / len(held)))
    replay.source.update_priorities(sample.keys, np.float32(numbers_in(sample) - 11) ** 2)
    await_distribution(replay, {n: (n - 11) / (sum(held) - 11 * len(held)) for n in held})
    replay.save(tmp_path)

    changed = numbered_networks(capacity=sequences * BLOCK, priority_exponent=1.0)
    restored = make_replay(changed, tmp_path)
    assert restored.restored in ((3, 4) if sequences == 3 else (len(held),))
    priorities = {n: (n - 11) ** 2 for n in held[-restored.restored :]}
    assert_frequencies(restored, {n: p / sum(priorities.values()) for n, p in priorities.items()})
    Numbered(restored, start=100).write(1e9)  # A new writer joins nothing old.
    assert next(s for s in batches(restored) if set(numbers_in(s)) == {100})


def test_one_flipped_bit_in_saved_replay_is_noticed(make_replay, tmp_path):
    replay = make_replay(numbered_networks())
    Numbered(replay).write(*[1] * 6)
    survivors(replay, newest=5)
    replay.save(tmp_path)
    files = {path: whole for path in tmp_path.iterdir() if (whole := path.read_bytes())}
    assert files
    for (path, whole), share in itertools.product(files.items(), (0.1, 0.5, 0.9)):
        damaged = bytearray(whole)
        damaged[int(share * len(whole))] ^= 4
        path.write_bytes(damaged)
        with pytest.raises((ValueError, RuntimeError)):
            make_replay(numbered_networks(), tmp_path)
        path.write_bytes(whole)
