import jax
import pytest
import zstandard
from helpers import Play, debug_networks

from agent57_acme.replay.device import DeviceReplay
from agent57_acme.replay.device_files import read_device_replay, write_device_replay

DAMAGE = {
    "unreadable": lambda path: path.mkdir(),
    "not compressed": lambda path: path.write_bytes(b"noise"),
    "not arrays": lambda path: path.write_bytes(zstandard.compress(b"noise")),
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_a_damaged_file_leaves_nothing_of_those_before_it(tmp_path, kind):
    networks = debug_networks()
    saved, restored = (DeviceReplay(networks, 64, jax.random.PRNGKey(0)) for _ in range(2))
    Play(networks, writer=saved.make_writer()).run_until(blocks=3)
    write_device_replay(saved, tmp_path, threads=1)
    DAMAGE[kind](tmp_path / "9999999999.safetensors.zst")
    with pytest.raises((OSError, ValueError)):  # Those that a resumed run turns into a warning.
        read_device_replay(restored, tmp_path)
    assert (len(restored.held), restored.recount()) == (0, 0)
