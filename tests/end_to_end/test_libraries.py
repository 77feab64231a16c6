"""What we assume of libraries and tools, each in a new interpreter."""

import json
import re
import shutil
import urllib.request

import pytest
from driving import AGENT57, needs_stack

COMPILE = """
import jax
from agent57_acme.system import machine

machine.prepare_process("cpu", 1)
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
jax.jit(lambda x: x + 1)(1)
"""

ATARI_WRAPPER = """
import types
import numpy as np
from acme import wrappers
from dm_env import specs

game = types.SimpleNamespace(
    observation_spec=lambda: (specs.Array((210, 160, 3), np.uint8), specs.Array((), np.int32))
)
print(wrappers.AtariWrapper(game, to_float=True).observation_spec().dtype)
"""


def test_a_compilation_cache_entry_that_is_cut_short_is_replaced(shell):
    shell.python("-c", COMPILE, XDG_CACHE_HOME=str(shell.folder)).expect_exit(0)
    (entry,) = shell.folder.glob("agent57_acme/*lambda*-cache")
    half = entry.stat().st_size // 2
    entry.write_bytes(entry.read_bytes()[:half])
    assert not shell.python("-c", COMPILE, XDG_CACHE_HOME=str(shell.folder)).expect_exit(0).stderr
    assert entry.stat().st_size > 1.5 * half


@needs_stack
def test_acmes_atari_wrapper_gives_float_frames(shell):
    assert shell.python("-c", ATARI_WRAPPER).expect_exit(0).stdout == "float64\n"


def test_tensorboard_serves_a_run(coin_run, shell):
    if not (tensorboard := shutil.which("tensorboard", path=AGENT57.parent)):
        pytest.skip("needs TensorBoard")
    options = ("--logdir", coin_run[0].path, "--host", "127.0.0.1", "--port", 0)
    command = shell.start(tensorboard, *options)
    command.wait_until(lambda: "http://" in command.stderr or command.process.poll() is not None)
    address = re.search(r"http://127\.0\.0\.1:\d+", command.stderr)
    assert address, command.transcript()
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def tags():
        with opener.open(f"{address[0]}/data/plugin/scalars/tags") as answer:
            return [tag for run in json.load(answer).values() for tag in run]

    command.wait_until(lambda: any("steps_per_second" in tag for tag in tags()), seconds=60)
