"""A builder that leaves a file for each part that it makes, named after the part and process."""

import os
from pathlib import Path

import agent57_acme as a57


def noting(name):
    def method(self, *arguments, **options):
        Path(self.folder, f"{name}.{os.getpid()}").touch()
        return getattr(a57.Agent57Builder, name)(self, *arguments, **options)

    return method


class Noting(a57.Agent57Builder):
    def __init__(self, config, folder):
        super().__init__(config)
        self.folder = folder

    make_replay_tables = noting("make_replay_tables")
    make_dataset_iterator = noting("make_dataset_iterator")
    make_learner = noting("make_learner")
    make_writer = noting("make_writer")
    make_batched_actor = noting("make_batched_actor")
    make_actor = noting("make_actor")
