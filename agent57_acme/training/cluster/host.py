"""What SSH starts on another host: the same program, of which it runs the nodes it is asked to.

It reads a request from standard input, and lives for as long as the launching host keeps talking.
"""

import json
import os
import signal
import sys
import time

import tomli

from agent57_acme import compat
from agent57_acme.agent.builder import make_networks
from agent57_acme.agent.reports import is_actor
from agent57_acme.config import Config, load_config
from agent57_acme.environments.registry import deferred_batch_factory
from agent57_acme.environments.spec import Spec
from agent57_acme.errors import InputError, RunFailure
from agent57_acme.runs.directory import RunDirectory
from agent57_acme.runs.spec_file import continued_spec, spec_from_json
from agent57_acme.system import machine, sockets
from agent57_acme.system.children import call_in_child
from agent57_acme.system.descendants import ending_with_this_process
from agent57_acme.training.cluster.json_pipe import SILENCE_SECONDS, JsonPipe, identity
from agent57_acme.training.plan import Plan
from agent57_acme.training.stalls import probe_watched, ticks

_POLL_SECONDS = 0.05


def main() -> None:
    request = json.loads(sys.stdin.buffer.readline())
    pipe = JsonPipe(os.dup(0), os.dup(1))
    os.dup2(2, 1)  # Whatever libraries print goes to the log.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    try:
        _check_identity(request["identity"])
        compat.require_stack()
        config = load_config("", tomli.loads(request["config"]))
        with sockets.private_folder() as folder, ending_with_this_process(folder):
            address = _reach_replay(pipe, folder)
            spec = call_in_child(_check_here, config, spec_from_json(request["spec"]))
            if request["nodes"]:
                _serve(pipe, request["nodes"], address, config, spec)
            else:
                _check_reachable(address)
                pipe.send(cores=machine.available_cores())
    except (InputError, RunFailure) as error:
        pipe.send(refused=str(error))


def _reach_replay(pipe: JsonPipe, folder: str) -> str:
    """Offers a place for a tunnel's end, and returns the address that the launcher then gives."""
    pipe.send(tunnel_end=sockets.address_in(folder))
    while not pipe.closed and pipe.silence < SILENCE_SECONDS:
        time.sleep(_POLL_SECONDS)
        for message in pipe.exchange(_POLL_SECONDS):
            if "address" in message:
                return message["address"]
    sys.exit(1)


def _check_reachable(address: str) -> None:
    try:
        sockets.try_connecting(address, SILENCE_SECONDS)
    except OSError as error:
        raise InputError(f"it cannot connect to replay at {address} ({error}).") from error


def _check_identity(theirs: dict[str, str]) -> None:
    for name, version in identity().items():
        if theirs.get(name) != version:
            raise InputError(
                f"it runs a different version ({name} {version}, against {theirs.get(name)} on the "
                "launching host). Install the same code and libraries on every host."
            )


def _check_here(config: Config, expected: Spec) -> Spec:
    """Tries the environment, the plug-ins and the device."""
    machine.prepare_process(config.actor.device, 1)
    if config.actor.device == "gpu":
        machine.require_gpu("actor.device", machine.count_gpus())
    if not (spec := continued_spec(expected, probe_watched(config).spec)):
        raise InputError("its environment has other observations or actions.")
    make_networks(spec, config).weight_shapes()
    return spec


def _serve(pipe: JsonPipe, names: list[str], address: str, config: Config, spec: Spec) -> None:
    from agent57_acme.training.launchpad import job, program, supervisor

    cores, actors = machine.available_cores(), sum(map(is_actor, names))
    plan = Plan(config, False, cores, actors, len(names) - actors)
    compat.exempt_from_proxy(address)
    no_disk = RunDirectory(os.devnull)  # Only the launching host's nodes use the directory.
    make_batch = deferred_batch_factory(config.env)
    nodes = program.bind(program.build_program(job.Job(plan, spec, make_batch, no_disk, address)))
    here = supervisor.Supervisor(
        {name: nodes[name] for name in names},
        config.run,
        config.env.name,
        None,
        lambda line: pipe.send(notice=line),
    )
    pipe.send(cores=cores)
    try:
        for elapsed in ticks():
            pipe.exchange(elapsed)
            if pipe.closed or pipe.silence > SILENCE_SECONDS:
                return
            here.tick(elapsed)
    except supervisor.OutOfRestarts as error:  # This host may be at fault, so the run goes on.
        pipe.send(notice=str(error), gave_up=True)
    except (InputError, RunFailure) as error:
        pipe.send(failure=str(error), bad_input=isinstance(error, InputError))
    finally:
        here.kill()


if __name__ == "__main__":
    main()
