"""Fits a run to this machine: how many actors and threads, and whether the memory is there."""

import dataclasses
import math

import jax

from agent57_acme import machine
from agent57_acme.algorithm.encoder import activation_count, is_image
from agent57_acme.algorithm.networks import Networks
from agent57_acme.algorithm.spec import Spec
from agent57_acme.config import Config
from agent57_acme.config.loading import replace
from agent57_acme.environments.batch import BatchFactory
from agent57_acme.environments.games import published_scores
from agent57_acme.errors import InputError
from agent57_acme.replay.device import ring_rows
from agent57_acme.replay.layout import block_shapes, count_bytes

_GB = 1e9
_PROCESS_BYTES = 0.45 * _GB  # Libraries and compiled code.
_ATARI_COMPRESSION = 0.18  # Of frames in Reverb; most games do better.
_REVERB_ITEM_BYTES = 2500
_SLOW_WARM_UP_STEPS = 100_000


@dataclasses.dataclass(frozen=True)
class Plan:
    config: Config  # With the actors and their environments counted.
    learner_on_gpu: bool
    cores: int

    @property
    def actor_threads(self) -> int:
        """Emulator threads of one actor. A lone process lets every batch use every core."""
        if self.config.run.launch == "single":
            return self.cores
        return (
            max(self.cores // self.config.actor.count, 1)
            if self.config.actor.device == "gpu"
            else 1
        )

    @property
    def learner_threads(self) -> int:
        """All but the actors' cores, and one more, since the replay ratio idles the actors."""
        return max(self.cores - self.config.actor.count + 1, 1)


def check_run(config: Config, make_batch: BatchFactory) -> tuple[Plan, Spec, list[str]]:
    """Returns the plan, the environment's spec and the lines to show at start-up.

    Raises:
        InputError: if the environment, a plug-in, a device or the memory is not to be had.
    """
    plan, environment = make_plan(config), make_batch(1, 0, 1)
    environment.reset()  # Its first observation must match its spec.
    environment.close()
    return plan, environment.spec, _describe(plan, Networks(environment.spec, plan.config))


def make_plan(config: Config) -> Plan:
    learner_on_gpu = _check_devices(config)
    cores, single = machine.available_cores(), config.run.launch == "single"
    acting_on_gpu = learner_on_gpu if single else config.actor.device == "gpu"
    if single:
        actors = 2 if learner_on_gpu else 1  # One batch emulates while the other is on the GPU.
    elif acting_on_gpu:
        actors = min(max(cores // 4, 1), 4)
    else:
        actors = max(cores - 3 if learner_on_gpu else cores // 2, 1)
    counts = {
        "actor.count": config.actor.count or actors,
        "actor.environments": config.actor.environments or (64 if acting_on_gpu else 16),
    }
    return Plan(replace(config, counts), learner_on_gpu, cores)


def _check_devices(config: Config) -> bool:
    """Returns whether the learner gets a GPU."""
    devices = {"learner.device": config.learner.device, "actor.device": config.actor.device}
    if set(devices.values()) == {"cpu"}:
        return False
    gpus = machine.count_gpus() if config.run.launch == "single" else machine.count_gpus_elsewhere()
    for setting, device in devices.items():
        if device == "gpu":
            machine.require_gpu(setting, gpus)
    on_gpu = gpus > 0 and config.learner.device != "cpu"
    if on_gpu and gpus < config.learner.devices:
        raise InputError(f"learner.devices is {config.learner.devices}, but JAX sees {gpus} GPUs.")
    return on_gpu


def _describe(plan: Plan, networks: Networks) -> list[str]:
    """Returns the start-up lines. Raises if the run cannot fit in memory."""
    config, replay = plan.config, plan.config.replay
    place = "GPU" if plan.learner_on_gpu else "CPU"
    lines = [
        f"{config.env.name}: {config.actor.count} x {config.actor.environments} environments, "
        f"learner on the {place}, {plan.cores} cores, launch {config.run.launch}.",
        *_check_memory(plan, networks),
    ]
    warm_up = replay.min_sequences * replay.block_length
    if not plan.learner_on_gpu and warm_up >= _SLOW_WARM_UP_STEPS:
        leaves = jax.tree.leaves(networks.spec.observations)
        size = "laptop" if any(is_image(part, config.network) for part in leaves) else "small"
        lines.append(
            f"These sizes are meant for a GPU: the first update comes after {warm_up:,} steps, and "
            f"a CPU may need hours to make progress. Add the '{size}' preset to --config."
        )
    return lines


def _check_memory(plan: Plan, networks: Networks) -> list[str]:
    config = plan.config
    single, length = config.run.launch == "single", config.replay.block_length
    blocks, per_block = _replay_size(config, networks)
    learner, actors = _learner_bytes(config, networks), _actor_bytes(config, networks)
    processes = 1 if single else 4 + config.actor.count + config.evaluation.evaluators
    host = processes * _PROCESS_BYTES
    if single and plan.learner_on_gpu:
        limit = jax.local_devices()[0].memory_stats()["bytes_limit"]
        kind, rest = "GPU memory", learner + actors
    else:
        limit = machine.available_memory()
        kind, rest = "memory", host + actors + (0 if plan.learner_on_gpu else learner)
    need, replay = rest + blocks * per_block, f"{blocks * per_block / _GB:.2f} GB"
    needs = f"needs about {need / _GB:.1f} GB of {kind}, and {limit / _GB:.1f} GB is available"
    if need > limit and config.run.check_memory:
        overhead = blocks - min(config.replay.max_sequences, blocks)
        fitting = (int(0.95 * (limit - rest) / per_block) - overhead) * length
        remedy = (
            f"--set replay.capacity={_round_down(fitting)} would fit"
            if fitting >= config.replay.min_sequences * length
            else "Use fewer actors, a smaller learner.batch_size or the 'laptop' preset"
        )
        raise InputError(
            f"This run {needs}. Replay takes {replay} of it. {remedy}; "
            "--set run.check_memory=false starts it anyway."
        )
    return [
        f"Replay holds {config.replay.max_sequences:,} sequences ({config.replay.capacity:,} steps)"
        f" and will take {replay}. The run {needs}."
    ]


def _replay_size(config: Config, networks: Networks) -> tuple[int, float]:
    """Returns the blocks that this run can come to hold, and the bytes of each."""
    shapes = block_shapes(networks)
    size = float(count_bytes(shapes))
    if config.run.launch != "single":
        size += _REVERB_ITEM_BYTES
        if config.env.name in published_scores():
            size -= (1 - _ATARI_COMPRESSION) * count_bytes(shapes.observation)
    return ring_rows(config), size


def _learner_bytes(config: Config, networks: Networks) -> float:
    """Weights, target, Adam and gradients; batches on their way; activations and gradients."""
    network, batch = config.network, config.learner.batch_size
    units = network.torso_width + 12 * network.lstm_width + 2 * network.head_width
    per_step = len(networks.q.names) * (
        activation_count(networks.spec.observations, network) + units
    )
    activations = 2.5 * 4 * per_step * batch * config.replay.sequence_length
    batches = 4 * batch * config.replay.sequence_blocks * count_bytes(block_shapes(networks))
    return 10 * count_bytes(networks.weight_shapes()) + batches + activations


def _actor_bytes(config: Config, networks: Networks) -> float:
    state = count_bytes(jax.eval_shape(lambda: networks.intrinsic.initial_state(1, {})))
    per_environment = state + 3 * count_bytes(block_shapes(networks))
    evaluation = config.evaluation
    environments = config.actor.count * config.actor.environments
    environments += evaluation.evaluators * evaluation.episodes + evaluation.final_episodes
    copies = config.actor.count + evaluation.evaluators
    return environments * per_environment + 4 * copies * count_bytes(networks.weight_shapes())


def _round_down(number: int) -> int:
    """Keeps two significant digits."""
    unit = 10 ** max(int(math.log10(number)) - 1, 0)
    return number // unit * unit
