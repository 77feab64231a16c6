"""Random sequences of what users do to runs, checked against a model of what should survive."""

import dataclasses
import hashlib
import itertools
import json
import shutil
from pathlib import Path

import numpy as np
import safetensors.numpy
from tiny_runs import TINY, contents, flip_bit, halve, output, train_tiny

import agent57_acme as a57
from agent57_acme.agent.learner import Learner
from agent57_acme.errors import InputError
from agent57_acme.runs import files
from agent57_acme.runs.arrays import name_arrays
from agent57_acme.runs.changes import changes
from agent57_acme.training import single_process

FIRST_COMMAND = {"env": "random_coin", "config": "debug"}
MISTAKES = [
    {"config": "ngu,debug"},
    {"env": "key_door"},
    {"seed": 5},
    {"overrides": {"network.lstm_width": 8}},
    {"overrides": {"replay.capacity": 4}},
    {"checkpoint": 99},
]
OWN_FILES = {"config.toml", "run.json", "spec.json", "summary.json"}


@dataclasses.dataclass
class Model:
    """What the test knows of one run."""

    path: Path
    config: a57.Config
    replays: list[str]  # Digests of what it and its ancestors have saved.
    sure_replay: int | None  # It must restore this one of those, or a later one.
    own_file_is_damaged: bool = False


def digest(folder):
    return hashlib.sha256(
        b"".join(p.read_bytes() for p in sorted(folder.glob("*.zst")))
    ).hexdigest()


class History:
    def __init__(self, root, rng, monkeypatch):
        self.root, self.rng, self.runs, self.resumed = root, rng, [], 0
        self._names, self._damaged = itertools.count(), set()
        self._kill_in, self._image = None, root.with_name("image")
        self._saved, self._loaded, self._restored = [], [], []
        spies = [
            (single_process, "write_device_replay", lambda _, f, *r: self._saved.append(digest(f))),
            (single_process, "read_device_replay", lambda _, f: self._loaded.append(digest(f))),
            (
                Learner,
                "restore",
                lambda _, state: self._restored.append(name_arrays(state.weights)),
            ),
            (files, "_sync", lambda path: self._maybe_kill()),
        ]
        for owner, name, spy in spies:
            monkeypatch.setattr(owner, name, followed_by(getattr(owner, name), spy))
        self._start(self._new_path())

    def disturb(self):
        self.run = self.rng.choice(self.runs)
        actions = [self._move, self._copy, self._prune, self._damage, self._damage, lambda: None]
        self.rng.choice(actions)()

    def resume(self):
        run, rng, whole = self.run, self.rng, self._whole_checkpoints()
        steps = max([0, *(progress(folder)["env_steps"] for folder in whole)])
        command, expected = {"steps": steps + 60, "overrides": {}}, whole[-1:]
        command |= rng.choice([{}, FIRST_COMMAND, FIRST_COMMAND | {"overrides": dict(TINY)}])
        if rng.random() < 0.4:
            key, values = rng.choice(
                [
                    ("run.replay_directory", ["", "../scratch", str(self.root / "scratch")]),
                    ("run.checkpoints_kept", [1, 2, 5]),
                    ("run.save_replay", [False, True, True]),
                ]
            )
            command["overrides"][key] = rng.choice(values)
        if whole and rng.random() < 0.15:
            expected = [rng.choice(whole)]
            command["checkpoint"] = int(expected[0].name)
        if rng.random() < 0.2 or not whole:
            self._expect_refusal(command | (rng.choice(MISTAKES) if whole else {}))
        elif rng.random() < 0.1:
            self._expect_no_change(steps=10)
        else:
            self._expect_to_go_on(command, expected[0])
        if not whole:
            self.runs.remove(run)
            self._start(self._new_path())

    def _expect_refusal(self, command):
        assert self._expect_no_change(**command), command

    def _expect_no_change(self, **command):
        before, refusal = contents(self.root), None
        try:
            with output():
                a57.train(run_dir=self.run.path, **command)
        except InputError as error:
            refusal = error
        assert contents(self.root) == before, command
        return refusal

    def _expect_to_go_on(self, command, checkpoint):
        run, steps = self.run, progress(checkpoint)["env_steps"]
        weights = safetensors.numpy.load_file(checkpoint / "weights.safetensors")
        ending = self.rng.choice(["finish", "stop", "kill"])
        self._kill_in = self.rng.randrange(24) if ending == "kill" else None
        self._saved, self._loaded = [], []
        with output() as printed:
            a57.train(run_dir=run.path, callback=lambda row: ending == "stop", **command)
        self._kill_in = None

        assert f"Resuming at {steps:,} steps" in printed.getvalue()
        np.testing.assert_equal(self._restored[-1], weights)
        assert set(self._loaded) <= set(run.replays)
        if run.sure_replay is not None:
            assert self._loaded and self._loaded[0] in run.replays[run.sure_replay :], (
                printed.getvalue()
            )
        after = a57.Run(run.path).config
        assert {c.name for c in changes(run.config, after)} <= {"run.steps", *command["overrides"]}

        run.replays = run.replays + self._saved
        self.resumed += 1
        if self._image.exists():
            shutil.rmtree(self.root)
            self._image.rename(self.root)
            with output():
                killed = a57.Run(run.path).config
            assert killed in (run.config, after)
            run.config = killed
        else:
            run.config, run.own_file_is_damaged = after, False
            run.sure_replay = len(run.replays) - 1 if self._saved else run.sure_replay

    def _maybe_kill(self):
        """Copies the disk as a kill would leave it now. The copy later replaces the original."""
        if self._kill_in is not None:
            self._kill_in -= 1
            if self._kill_in == -1:
                shutil.copytree(self.root, self._image)

    def _new_path(self):
        return self.root / f"run{next(self._names)}"

    def _start(self, path):
        place = self.rng.choice(["", str(self.root / "scratch")])
        self._saved = []
        with output():
            run = train_tiny(path, {"run.replay_directory": place}, seed=100 + next(self._names))
        self.runs.append(Model(path, run.config, self._saved, 0))

    def _move(self):
        old, self.run.path = self.run.path, self.run.path.rename(self._new_path())
        if self.rng.random() < 0.4:
            self._start(old)

    def _copy(self):
        """Replay outside the directory is not copied, and the original may replace it."""
        copy = dataclasses.replace(self.run, path=shutil.copytree(self.run.path, self._new_path()))
        if not list(copy.path.glob("replay/0*/replay.json")) or copy.config.run.replay_directory:
            copy.sure_replay = None
        self.runs.append(copy)
        self.run = self.rng.choice([self.run, copy])

    def _prune(self):
        for folder in self.run.path.glob("checkpoints/" + "[0-9]" * 8):
            if self.rng.random() < 0.4:
                shutil.rmtree(folder)

    def _damage(self):
        run = self.run
        paths = [*run.path.rglob("*"), *self.root.glob("scratch/*/*/*")]
        path = self.rng.choice(sorted(p for p in paths if p.is_file() and p.stat().st_size))
        damages = [halve, Path.unlink, lambda path: flip_bit(path, self.rng.randrange(10**6))]
        if path.name in OWN_FILES:
            if run.own_file_is_damaged:  # A kill came before the last damage was mended.
                return
            run.own_file_is_damaged = True
        before = path.read_bytes()
        # A flipped digit in config.toml cannot be told from an edit.
        self.rng.choice(damages[:2] if path.name == "config.toml" else damages)(path)
        if path.exists() and not same_json(before, path.read_bytes()):
            self._damaged.add(path.read_bytes())
        if "replay" in str(path.relative_to(self.root)):
            for affected in [run] if run.path in path.parents else self.runs:
                affected.sure_replay = None

    def _whole_checkpoints(self):
        return [
            folder
            for folder in sorted(self.run.path.glob("checkpoints/" + "[0-9]" * 8))
            if sum(path.read_bytes() not in self._damaged for path in folder.iterdir()) == 4
        ]


def progress(checkpoint):
    return json.loads((checkpoint / "progress.json").read_text())


def same_json(first, second):
    try:
        return json.loads(first) == json.loads(second) and b"checksum" in first
    except ValueError:
        return False


def followed_by(function, spy):
    def call(*arguments):
        result = function(*arguments)
        spy(*arguments)
        return result

    return call
