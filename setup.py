"""Packaging. BUILD.md gives the reason for each pin."""

import re
from pathlib import Path

from setuptools import Distribution, find_packages, setup

HERE = Path(__file__).parent
VERSION = re.findall(r'__version__ = "(.+)"', (HERE / "agent57_acme/__init__.py").read_text())[0]

CORE = [
    "ale-py>=0.12.1",
    "av>=12",
    "bsuite>=0.3.6",
    "chex>=0.1.90",
    "cloudpickle>=2",
    "dm-env>=1.6",
    "dm-haiku>=0.0.17",
    "gymnasium>=1.1",
    "jax>=0.6.2",
    "jinja2>=3.1",
    "matplotlib>=3.8",
    "numpy>=1.26",
    "optax>=0.2.9",
    "pillow>=10.1",
    "psutil>=6",
    "pydantic>=2.7",
    "reportlab>=4",
    "rich>=13",
    "safetensors>=0.4",
    "scipy>=1.11",
    "tensorboardX>=2.6",
    "tomli>=2",
    "tomli-w>=1",
    "zstandard>=0.22",
]
WANDB = ["wandb>=0.17"]
TESTED_SUITES = ["crafter", "gymnax", "minatar", "minigrid"]
TOOLS = ["import-linter", "mypy", "pypdf", "pytest", "pytest-timeout", "pytest-xdist>=3.8", "ruff"]
ACME_PLATFORM = (
    "python_version == '3.10' and sys_platform == 'linux' and platform_machine == 'x86_64'"
)
ACME_STACK = [
    "dm-acme==0.4.0",
    "dm-launchpad==0.5.0",
    "dm-reverb==0.7.0",
    "dm-sonnet==2.0.2",
    "gym==0.25.2",
    "jax==0.6.2",
    "numpy==1.26.4",
    "protobuf==3.19.6",
    "rlax==0.1.7",
    "setproctitle>=1.3",
    "setuptools<81",
    "tensorflow-cpu==2.8.4",
    "tensorflow-probability==0.25.0",
]


class DistributionWithData(Distribution):
    """An editable install asks `has_data`, and without it would leave out `data_files`."""

    has_data = Distribution.has_data_files


setup(
    distclass=DistributionWithData,
    name="agent57-acme",
    version=VERSION,
    description="Agent57, NGU, RND and R2D2 on JAX, Acme, Reverb and Launchpad",
    long_description=(HERE / "README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    python_requires=">=3.10",
    packages=[*find_packages(include=["agent57_acme*"]), "agent57_acme.presets"],
    package_dir={"agent57_acme": "agent57_acme", "agent57_acme.presets": "configs"},
    package_data={"": ["*.csv", "*.jinja", "*.toml"]},
    # Python runs a .pth file at start-up; agent57_acme/compat.py says why Acme needs that.
    data_files=[("lib/python3.10/site-packages", ["agent57_acme_compat.pth"])],
    install_requires=CORE + [f"{package}; {ACME_PLATFORM}" for package in ACME_STACK],
    extras_require={"dev": TOOLS + TESTED_SUITES + WANDB, "wandb": WANDB},
    entry_points={"console_scripts": ["agent57 = agent57_acme.cli.main:main"]},
)
