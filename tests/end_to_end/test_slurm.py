"""Jobs on a private one-node SLURM, with its own key, ports and state."""

import contextlib
import json
import os
import shutil
import socket
import sys
import tempfile
import time
from pathlib import Path

import pytest
from driving import AGENT57, REPOSITORY, Run

PROGRAMS = ("munged", "slurmctld", "slurmd", "sbatch")
pytestmark = pytest.mark.skipif(
    os.geteuid() != 0 or not all(map(shutil.which, PROGRAMS)),
    reason="needs root, and Debian's slurm-wlm and munge",
)

CONFIGURATION = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1,batch_sched_delay=0
SlurmdParameters=config_overrides
MaxArraySize=2
NodeName=node NodeHostname={host} NodeAddr=127.0.0.1 CPUs=8 RealMemory=100000
PartitionName=all Nodes=node Default=YES
"""

# It idles while the file `slow` exists, so that waiting for SLURM's clock costs no CPU time.
SLOW_ROOM = """
import os, time
from agent57_acme.environments.random_coin import RandomCoin

class Room(RandomCoin):
    def step(self, action):
        time.sleep(0.1 * os.path.exists("slow"))
        return super().step(action)
"""
AWKWARD = "it's $(touch ran) `touch ran` 100%j"


class Cluster:
    def __init__(self, shell, folder):
        self._shell = shell
        path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        self._variables = {"SLURM_CONF": str(folder / "slurm.conf"), "PATH": path}

    def start(self, *arguments):
        return self._shell.start(*arguments, **self._variables)

    def ask(self, *arguments):
        return self.start(*arguments).expect_exit(0).stdout.strip()

    def jobs(self, fields, *options):
        listing = self.ask("squeue", "--array", "--noheader", f"--Format={fields}", *options)
        return sorted(tuple(line.split()) for line in listing.splitlines())


def free_ports(count):
    with contextlib.ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [each.getsockname()[1] for each in sockets]


@pytest.fixture
def cluster(shell):
    with tempfile.TemporaryDirectory(prefix="slurm") as name:  # Sockets need short paths.
        folder, host = Path(name), socket.gethostname().partition(".")[0]
        folder.chmod(0o755)
        (folder / "munge.key").touch(0o600)
        (folder / "munge.key").write_bytes(os.urandom(128))
        settings = CONFIGURATION.format(folder=folder, host=host, ports=free_ports(2))
        (folder / "slurm.conf").write_text(settings)
        cluster = Cluster(shell, folder)
        files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
        munge = cluster.start("munged", "--foreground", f"--socket={folder}/munge.socket", *files)
        munge.wait_until((folder / "munge.socket").exists, 30)
        daemons = [munge, cluster.start("slurmctld", "-D"), cluster.start("slurmd", "-DN", "node")]
        cluster.node = daemons[-1]
        try:
            daemons[-1].wait_until(lambda: cluster.ask("sinfo", "-ho", "%t") == "idle", 60)
            yield cluster
            cluster.ask("scancel", "--me")
            daemons[-1].wait_until(lambda: not cluster.jobs("JobID"), 60)
        finally:
            for daemon in daemons:
                daemon.close()


def test_a_job_and_an_array_requeue_before_their_time_limit_and_finish(shell, cluster):
    (shell.folder / "slow_room.py").write_text(SLOW_ROOM)
    (shell.folder / "slow").touch()
    (shell.folder / "sweep.toml").write_text(f"""
        directory = "{AWKWARD}"
        environments = [{{name = "slow_room:Room", label = "{AWKWARD}"}}]
        settings.run.launch = "single"
        variants.plain.presets = "r2d2,debug"
        slurm.options = ["--time=60", "--comment={AWKWARD}"]
        slurm.setup = ["echo set up >> setups"]
    """)
    sweep = cluster.start(AGENT57, "sweep", "sweep.toml").expect_exit(0)
    cluster.ask(
        *("sbatch", "--gres=none", "--cpus-per-task=1", REPOSITORY / "launch/train.sbatch"),
        *("--run-dir", shell.run.path, "--env", "slow_room:Room"),
        *("--config", "r2d2,debug", "--launch", "single"),
    )
    (job_file,) = (shell.folder / AWKWARD).glob("plain/*/seed0.job")
    runs = {job_file.read_text(): Run(job_file.with_suffix("")), "2": shell.run}
    assert cluster.ask("squeue", "--noheader", "--jobs=1", "--format=%k") == AWKWARD

    def has_stepped(run):
        return (run.path / "summary.json").exists() and run.summary.get("env_steps")

    sweep.wait_until(lambda: all(map(has_stepped, runs.values())))
    label = json.loads((runs["1_0"].path / "variant.json").read_text())
    assert label == {"variant": "plain", "environment": AWKWARD}
    for job in runs:  # Leaves between one and two minutes, so SLURM's next check warns the job.
        minutes = int(cluster.ask("squeue", "-hj", job, "--format=%M").partition(":")[0])
        cluster.ask("scontrol", "update", f"JobId={job}", f"TimeLimit={minutes + 2}")
    sweep.wait_until(lambda: cluster.jobs("State,RestartCnt") == [("PENDING", "1")] * 2)
    saved = {job: run.summary["env_steps"] for job, run in runs.items()}
    assert all(run.summary["stopped_by"] == "signal" for run in runs.values())

    (shell.folder / "slow").unlink()
    time.sleep(3)  # slurmd refuses a job's new credential in the second that it revoked the old.
    for job in runs:  # SLURM would hold a requeued job back for two minutes.
        cluster.ask("scontrol", "update", f"JobId={job}", "TimeLimit=60", "StartTime=now")
    sweep.wait_until(lambda: not cluster.jobs("JobID"))
    ends = cluster.jobs("State,RestartCnt", "--states=all")
    assert ends == [("COMPLETED", "1")] * 2, cluster.node.stderr[-3000:]
    assert all(run.summary["status"] == "finished" for run in runs.values())
    for job, log in {"1_0": job_file.with_suffix(".log"), "2": "slurm-2.out"}.items():
        assert f"Resuming at {saved[job]:,} steps" in (shell.folder / log).read_text()
    assert "requeueing" in (shell.folder / AWKWARD / "_slurm/1_0.log").read_text()
    assert (shell.folder / "setups").read_text() == "set up\n" * 2
    assert not (shell.folder / "ran").exists()


def test_a_large_sweep_is_split_into_arrays_and_no_run_is_queued_twice(shell, cluster):
    (shell.folder / "sweep.toml").write_text("""
        directory = "out"
        environments = ["random_coin"]
        seeds = [0, 1, 2]
        presets = "debug"
        parallel = 1
        slurm.options = ["--hold"]
    """)
    fields = "ArrayJobID,ArrayTaskID,Dependency:60"
    cluster.ask(AGENT57, "sweep", "sweep.toml")
    after_first = "afterany:1_*(unfulfilled)"
    assert cluster.jobs(fields) == [
        ("1", "0", "(null)"),
        ("1", "1", "(null)"),
        ("2", "0", after_first),
    ]
    assert "ArrayTaskThrottle=1" in cluster.ask("scontrol", "show", "job", "1")

    cluster.ask("scancel", "2")
    assert "left as they are: 2" in cluster.ask(AGENT57, "sweep", "sweep.toml")
    assert cluster.jobs(fields)[2:] == [("3", "0", after_first)]
    assert (shell.folder / "out/default/random_coin/seed2.job").read_text() == "3_0"
