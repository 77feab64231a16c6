import jax

# For the sharded learner. Everything else runs on the first device, as it would with one.
jax.config.update("jax_num_cpu_devices", 4)
