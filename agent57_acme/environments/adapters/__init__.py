"""Turns Gymnasium, dm_env and gymnax environments into batches, here or in worker processes."""
