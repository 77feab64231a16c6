"""The presets, installed as `agent57_acme.presets`."""
