"""What every node of a run is given."""

import dataclasses

import launchpad as lp

from agent57_acme.acme_api.reverb_builder import Agent57Builder, with_reverb
from agent57_acme.agent.builder import Builder, load_builder
from agent57_acme.algorithm.agent_networks import Networks
from agent57_acme.environments.atari.games import is_atari
from agent57_acme.environments.batch import BatchFactory
from agent57_acme.environments.spec import Spec
from agent57_acme.runs.directory import RunDirectory
from agent57_acme.system import machine
from agent57_acme.training.launchpad.heartbeat import call_environment
from agent57_acme.training.plan import Plan
from agent57_acme.training.stalls import watched


@dataclasses.dataclass(frozen=True)
class Job:
    plan: Plan
    spec: Spec
    make_batch: BatchFactory
    directory: RunDirectory
    replay_address: str
    interface: str = ""  # The only one on which Reverb listens, if its address is a TCP port.
    builder: Builder | None = None  # One that was given in Python, and not by `builder.name`.

    @property
    def make_watched_batch(self) -> BatchFactory:
        """Makes environments whose calls the supervisor can time."""
        return watched(self.make_batch, call_environment)

    @property
    def actor_threads(self) -> int:
        """The cores that one actor's environments may use. Atari beside CPU inference gets one."""
        plan = self.plan
        if plan.config.actor.device == "cpu" and is_atari(plan.config.env.name):
            return 1
        return max(plan.cores // max(plan.actors_here, 1), 1)

    @property
    def learner_threads(self) -> int:
        """The cores that the actors leave, plus one, since actors often wait for the learner."""
        plan = self.plan
        return max(min(plan.cores - plan.actors_here + 1, plan.cores), 1)

    def load_builder(self) -> Agent57Builder:
        """Call it in a node: a launcher that had imported users' code could not fork safely."""
        return with_reverb(self.builder or load_builder(self.plan.config), limits_ratio=True)

    def start_node(
        self, device: str, threads: int, cpu_devices: int = 1
    ) -> tuple[Agent57Builder, Networks]:
        """Gives the node its device and threads, if it has a process to itself."""
        if lp.context.get_context().launch_type.value.endswith("_mp"):
            machine.prepare_process(device, threads, cpu_devices)
        if device == "gpu":
            machine.require_gpu("This run", machine.count_gpus())
        builder = self.load_builder()
        return builder, builder.make_networks(self.spec)
