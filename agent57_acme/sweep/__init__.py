"""Many runs from one file: environments × variants × seeds, here or on SLURM."""
