"""Frozen, typed settings."""

from agent57_acme.config.loading import load_config
from agent57_acme.config.schema import Config

__all__ = ["Config", "load_config"]
