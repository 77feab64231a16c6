"""The agent behind Acme's interfaces."""

from agent57_acme import compat

compat.require_stack()
compat.hide_gpus_from_tensorflow()
