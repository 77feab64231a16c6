"""The agent's settings, and `Config`, which holds all. The defaults are the paper's Agent57."""

import math
from typing import Any, Literal

from pydantic import model_validator

from agent57_acme.config.environment import EnvConfig
from agent57_acme.config.fields import (
    Convolutions,
    Count,
    Discount,
    Fraction,
    Kind,
    NonNegative,
    Positive,
    Section,
    Size,
    Whole,
    Width,
    Widths,
    setting,
)
from agent57_acme.config.run import RunConfig


class NetworkConfig(Section):
    """The Q networks. The novelty networks use the same encoder."""

    shared_kinds = (Kind.FIXED,)

    split: bool = setting(True, "Learn extrinsic and intrinsic values separately.")
    shared_trunk: bool = setting(False, "Split values share one torso and LSTM.")
    head_per_arm: bool = setting(
        False, "Each arm has heads of its own, which all learn from every sequence."
    )
    torso: str = setting("", "module:function for a Haiku torso in place of the encoder.")
    torso_options: dict[str, Any] = setting({}, "Keyword arguments for that torso.")
    convolutions: Convolutions = setting(
        ((32, 8, 4), (64, 4, 2), (64, 3, 1)), "Image encoder: [channels, kernel, stride] a layer."
    )
    subtract_background: bool = setting(False, "Subtract the mean frame from byte images.")
    standardise_inputs: bool = setting(
        False, "The encoder sees all but byte images in running standard deviations."
    )
    cell_width: Whole = setting(
        0,
        "Numbers in which each cell of a grid of categories is embedded; 0 is one-hot.",
        ge=0,
        le=1024,
    )
    pixel_cells: bool = setting(
        False, "The pixels of a byte or boolean image too small to convolve are embedded as cells."
    )
    pool_cells: bool = setting(
        False, "The MLP also sees the maxima of embedded cells by row, by column and overall."
    )
    mlp: Widths = setting((256,), "Encoder of all other observations: hidden widths.")
    normalise_mlp: bool = setting(False, "Normalise the hidden layers of the MLP and heads.")
    torso_width: Width = setting(512, "Units between the encoder and the LSTM.")
    lstm_width: Width = setting(512, "LSTM units.")
    head_width: Width = setting(512, "Hidden units of each duelling head.")
    layer_norm: bool = setting(
        False, "Normalise the torso's output, and show it to the heads beside the LSTM's."
    )
    precision: Literal["auto", "float32", "bfloat16"] = setting(
        "auto",
        "Of matrix products; auto is bfloat16 on a GPU and float32 on a CPU.",
        Kind.ADJUSTABLE,
    )


class ArmsConfig(Section):
    """The family of policies, each with an exploration weight and a discount."""

    shared_kinds = (Kind.FIXED,)

    count: Whole = setting(32, "Arms. A lone arm has beta_max and gamma_max.", ge=1, le=1024)
    beta_max: NonNegative = setting(0.3, "Weight of intrinsic reward on the last arm.")
    beta_ratio: NonNegative = setting(
        0.0,
        "Each arm after arm 1 has this many times the last one's weight; 0 is the paper's curve.",
        le=1000,
    )
    gamma_max: Discount = setting(0.9999, "Discount of arm 0.")
    gamma_min: Discount = setting(0.99, "Discount of the last arm.")
    gamma_curve: Literal["agent57", "log"] = setting(
        "agent57", "Discounts between the ends: Agent57's curve, or NGU's log spacing."
    )
    intrinsic_gamma: Discount = setting(0.0, "Discount of split intrinsic values; 0 is the arm's.")


class BanditConfig(Section):
    """The meta-controller that picks the arm of each training episode."""

    enabled: bool = setting(True, "Pick arms by sliding-window UCB; else uniformly.")
    shared: bool = setting(False, "One bandit for an actor's environments; else one for each.")
    window: Width = setting(160, "Episodes remembered.")
    epsilon: Fraction = setting(0.5, "Chance of a uniform pick.")
    bonus: NonNegative = setting(1.0, "Weight of the confidence bonus.")
    relative: bool = setting(
        False, "Compare returns as shares of their range, and explore most while all are equal."
    )


class IntrinsicConfig(Section):
    """The intrinsic reward."""

    shared_kinds = (Kind.FIXED,)

    reward: str = setting(
        "ngu", "none, rnd, ngu, frontier, or a plug-in: e3b, noveld, icm or module:function."
    )
    options: dict[str, Any] = setting({}, "Keyword arguments for a plug-in.")
    scale: NonNegative = setting(1.0, "Multiplies the reward.")
    newest_frame: bool = setting(False, "Atari: built-in rewards see only the newest frame.")
    embedding_width: Width = setting(32, "Numbers in an episodic embedding.")
    learn_embedding: bool = setting(True, "Train the embedding; else it stays random.")
    classifier_width: Width = setting(128, "Hidden units of the action classifier.")
    memory_capacity: Size = setting(30_000, "Embeddings in an episodic memory.", Kind.ADJUSTABLE)
    neighbours: Whole = setting(10, "Nearest embeddings compared.", ge=1, le=256)
    rnd_width: Width = setting(128, "Outputs of the random network.")
    max_lifelong: Positive = setting(5.0, "Upper clip of the lifelong multiplier.", ge=1)
    recompute_lifelong: bool = setting(
        False, "The learner measures lifelong novelty anew, since the actor's grows stale."
    )
    rare_change_weight: NonNegative = setting(
        1.5, "frontier: weight of rare changes beside distance."
    )
    handled_features: Whole = setting(
        0, "frontier: categories that actions change most directly, counted in pairs.", ge=0, le=64
    )
    rare_effect_power: NonNegative = setting(
        2.0, "frontier: distance counts (tries of the action for each effect) ** this.", le=4
    )
    untried_bonus: NonNegative = setting(
        4.0, "frontier: the last arm's bonus for an action never tried here, in deviations."
    )
    avoid_repeats: NonNegative = setting(
        0.5,
        "frontier: penalty for each time that an action was taken in this place, in deviations.",
    )
    arm_0_avoidance: Fraction = setting(0.15, "frontier: arm 0's share of that penalty.")
    place_radius: NonNegative = setting(0.22, "frontier: radius of one place, in typical steps.")
    smoothness: NonNegative = setting(
        1.0, "frontier: weight of the embedding's step length in its loss."
    )
    renewal_period: Size = setting(
        250, "Steps of one environment between embedding its memory anew.", Kind.ADJUSTABLE
    )
    transitions: Size = setting(
        5, "Transitions of each sequence that train these networks.", Kind.ADJUSTABLE
    )
    learning_rate: Positive = setting(5e-4, "Adam's step size for these networks.", Kind.ADJUSTABLE)
    l2_weight: NonNegative = setting(1e-5, "Their L2 penalty.", Kind.ADJUSTABLE)
    weight_decay: NonNegative = setting(0.0, "Their decoupled weight decay, as in AdamW.")

    @property
    def is_plug_in(self) -> bool:
        return self.reward not in ("none", "rnd", "ngu", "frontier")


class ReplayConfig(Section):
    """Prioritised replay of overlapping sequences."""

    block_length: Width = setting(
        80, "Steps in a block; a sequence starts at every block.", Kind.SHAPES_REPLAY
    )
    burn_in_blocks: Whole = setting(
        0, "Blocks that only warm up the LSTM.", Kind.SHAPES_REPLAY, ge=0, le=64
    )
    trained_blocks: Whole = setting(
        2, "Blocks of a sequence with a loss.", Kind.SHAPES_REPLAY, ge=2, le=64
    )
    capacity: Size = setting(5_000_000, "Steps held.", Kind.LIMITS_SAVED)
    min_sequences: Size = setting(6250, "Sequences held before learning starts.")
    samples_per_insert: NonNegative = setting(
        0.38, "Sequences sampled per sequence inserted; 0 lets local_mp nodes run freely.", le=1e6
    )
    priority_exponent: Fraction = setting(0.9, "Sampling is proportional to priority to this.")
    importance_exponent: Fraction = setting(0.0, "Strength of the correction for priorities.")
    max_error_weight: Fraction = setting(0.9, "Share of the largest error in a priority.")

    @property
    def sequence_blocks(self) -> int:
        return self.burn_in_blocks + self.trained_blocks

    @property
    def sequence_length(self) -> int:
        return self.sequence_blocks * self.block_length

    @property
    def burn_in_length(self) -> int:
        return self.burn_in_blocks * self.block_length

    @property
    def max_sequences(self) -> int:
        return self.capacity // self.block_length


class LearnerConfig(Section):
    """The loss and its optimiser."""

    batch_size: Width = setting(64, "Sequences in an update.")
    returns: Literal["retrace", "soft_watkins", "q_lambda", "n_step"] = setting(
        "retrace", "The TD target."
    )
    trace_decay: Fraction = setting(0.95, "Lambda of every return but n_step.")
    n_steps: Whole = setting(5, "Length of the n_step return.", ge=1, le=256)
    target_epsilon: Fraction = setting(0.01, "Epsilon of the policy that traces evaluate.")
    target_period: Size = setting(1500, "Updates between copies to the target network.")
    average_weights: bool = setting(
        False,
        "The target network is a running average over target_period, and actors play it.",
        Kind.FIXED,
    )
    action_gap: Discount = setting(0.0, "Share of an action's disadvantage added to its target.")
    normalise_rewards: bool = setting(
        False, "Find the scale of both rewards, and centre the intrinsic one.", Kind.FIXED
    )
    normalise_errors: bool = setting(False, "Divide TD errors by their root mean square.")
    arm_0_share: Fraction = setting(0.0, "Share of a batch that trains arm 0, whoever played it.")
    learning_rate: Positive = setting(1e-4, "Adam's step size.")
    learning_rate_halving: Count = setting(
        0, "Updates after which it has halved, on its way to a tenth; 0 keeps it constant."
    )
    muon_step: NonNegative = setting(
        0.0,
        "Large matrices are trained by Muon, at this many times that rate; 0 leaves them to Adam.",
        Kind.FIXED,
    )
    adam_epsilon: Positive = setting(1e-4, "Adam's epsilon.")
    max_gradient_norm: Positive = setting(40.0, "Clip, applied to each network separately.")
    device: Literal["auto", "cpu", "gpu"] = setting(
        "auto", "auto takes a GPU if JAX sees one.", Kind.SCALE
    )
    devices: Whole = setting(
        1, "local_mp: devices that share each batch.", Kind.SCALE, ge=1, le=1024
    )


class ActorConfig(Section):
    """The actors that fill replay."""

    count: Whole = setting(
        0, "Actors; 0 follows the cores available.", Kind.SCALE, Kind.FITTED, ge=0, le=4096
    )
    environments: Whole = setting(
        0,
        "Environments that each actor steps; 0 is 16 on a CPU and 64 on a GPU.",
        Kind.SCALE,
        Kind.FITTED,
        ge=0,
        le=4096,
    )
    epsilon: Fraction = setting(0.4, "Epsilon of the most random environment.")
    epsilon_spread: NonNegative = setting(8.0, "The greediest has epsilon ** (1 + this).")
    arm_period: Size = setting(108_000, "Steps after which a long episode gets a new arm.")
    weight_period: Size = setting(100, "Steps of one environment between weight refreshes.")
    weight_bandwidth: Positive = setting(
        200.0, "local_mp: MB/s of weights to all actors, at most.", Kind.SCALE
    )
    device: Literal["cpu", "gpu"] = setting(
        "cpu", "local_mp: where actors run. Under single they use the learner's device.", Kind.SCALE
    )


class BuilderConfig(Section):
    """A builder of your own, which can change the loss, the learner or the actors."""

    shared_kinds = (Kind.FIXED,)

    name: str = setting("", "module:Class, for a subclass of agent57_acme.Builder.")
    options: dict[str, Any] = setting({}, "Keyword arguments for that class.")


class EvaluationConfig(Section):
    """Evaluation during and after training."""

    evaluators: Whole = setting(1, "Evaluators during training.", Kind.SCALE, ge=0, le=256)
    episodes: Whole = setting(
        5, "Episodes in one evaluation, played together.", Kind.SCALE, ge=1, le=4096
    )
    share: Positive = setting(
        0.1, "Most steps that an evaluator takes per training step.", Kind.SCALE
    )
    epsilon: Fraction = setting(0.01, "Chance of a random action.")
    bandit: bool = setting(True, "The evaluator's own bandit picks the arm; else it is arm 0.")
    trials: bool = setting(
        False, "In place of that bandit, all arms play the weights that are to be reported."
    )
    bandit_window: Width = setting(3600, "Episodes that the bandit remembers.")
    bandit_epsilon: Fraction = setting(0.01, "Its chance of a uniform pick.")
    final_episodes: Whole = setting(
        10, "Episodes of the final evaluation.", Kind.SCALE, ge=0, le=4096
    )
    max_steps: Size = setting(27_000, "Steps after which an evaluation episode is cut short.")


class Config(Section):
    """All settings of a run."""

    run: RunConfig = RunConfig()
    env: EnvConfig = EnvConfig()
    network: NetworkConfig = NetworkConfig()
    arms: ArmsConfig = ArmsConfig()
    bandit: BanditConfig = BanditConfig()
    intrinsic: IntrinsicConfig = IntrinsicConfig()
    replay: ReplayConfig = ReplayConfig()
    learner: LearnerConfig = LearnerConfig()
    actor: ActorConfig = ActorConfig()
    builder: BuilderConfig = BuilderConfig()
    evaluation: EvaluationConfig = EvaluationConfig()

    @model_validator(mode="after")
    def _check_agreement(self) -> "Config":
        run, network, replay, learner = self.run, self.network, self.replay, self.learner
        single = run.launch == "single"
        contradictions = {
            f"replay.min_sequences ({replay.min_sequences}) is more than the "
            f"{replay.max_sequences} sequences that replay.capacity holds, so learning would "
            "never start.": replay.min_sequences > replay.max_sequences,
            "arms.gamma_min is above arms.gamma_max.": (
                self.arms.count > 1 and self.arms.gamma_min > self.arms.gamma_max
            ),
            "network.split needs an intrinsic reward, but intrinsic.reward is 'none'. "
            "Set network.split=false.": network.split and self.intrinsic.reward == "none",
            "arms.beta_ratio must be 0, or at least 1.": 0 < self.arms.beta_ratio < 1,
            "intrinsic.neighbours is more than intrinsic.memory_capacity.": (
                self.intrinsic.neighbours > self.intrinsic.memory_capacity
            ),
            "bandit.window is below arms.count, so the bandit could never compare all arms.": (
                self.bandit.enabled and self.bandit.window < self.arms.count
            ),
            "evaluation.bandit_window is below arms.count, so the bandit could never compare all "
            "arms.": self.evaluation.bandit and self.evaluation.bandit_window < self.arms.count,
            "RND needs two transitions in a batch to measure a spread: raise learner.batch_size "
            "or intrinsic.transitions.": (
                self.intrinsic.reward in ("rnd", "ngu")
                and learner.batch_size * self.intrinsic.transitions < 2
            ),
            "learner.batch_size must be a multiple of learner.devices.": (
                learner.batch_size % learner.devices != 0
            ),
            "builder.name must have the form module:Class.": (
                self.builder.name != "" and ":" not in self.builder.name
            ),
            "builder.options needs a builder.name.": (
                self.builder.options != {} and not self.builder.name
            ),
            "run.target_return must be a number.": math.isnan(run.target_return),
            "run.target_return needs an evaluator, but evaluation.evaluators is 0.": (
                run.target_return != math.inf and self.evaluation.evaluators == 0
            ),
            "run.launch 'single' takes turns at acting and learning, so "
            "replay.samples_per_insert must be above 0.": single and not replay.samples_per_insert,
            "run.launch 'single' uses one device, so learner.devices must be 1.": (
                single and learner.devices > 1
            ),
            "run.launch 'single' acts on the learner's device, so actor.device 'gpu' contradicts "
            "learner.device 'cpu'.": (
                single and self.actor.device == "gpu" and learner.device == "cpu"
            ),
        }
        for message, holds in contradictions.items():
            if holds:
                raise ValueError(message)
        return self

    def flat(self) -> dict[str, Any]:
        """Returns every value under its `section.key` name."""
        return {f"{name}.{key}": value for name, section in self for key, value in section}


def settings_of(kind: Kind) -> list[str]:
    """Returns the `section.key` names of the settings that have `kind`."""
    return [f"{name}.{key}" for name, section in Config() for key in section.keys_of(kind)]
