"""Starts a run from another's weights: python fine_tune.py SOURCE_RUN RUN_DIR ENV [STEPS]

The command line does the same with --init-from. Start-up lists the layers that did not fit.
"""

import sys

import agent57_acme as a57

source, run_dir, environment = sys.argv[1:4]
steps = float(sys.argv[4]) if len(sys.argv) > 4 else 100_000
run = a57.train(environment, run_dir=run_dir, steps=steps, init_from=source)
print(f"Return {run.summary['eval_return']:g}")
