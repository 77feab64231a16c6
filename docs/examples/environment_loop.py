"""Agent57 under Acme's `EnvironmentLoop`: python environment_loop.py [PRESETS [STEPS]]"""

import sys

import acme
from acme.utils import counting, loggers

import agent57_acme as a57

presets = sys.argv[1] if len(sys.argv) > 1 else "small"
steps = int(sys.argv[2]) if len(sys.argv) > 2 else 30_000

config = a57.load_config(presets)
environment = a57.make_environment("bsuite:catch/0", config)  # Or any dm_env environment.
counter, logger = counting.Counter(), loggers.TerminalLogger("train", print, time_delta=5)

with a57.Agent57(acme.make_environment_spec(environment), config, counter=counter) as agent:
    acme.EnvironmentLoop(environment, agent, counter, logger).run(num_steps=steps)
    evaluation = acme.EnvironmentLoop(environment, agent.evaluation_actor(), logger=logger)

returns = [evaluation.run_episode()["episode_return"] for _ in range(100)]
print(f"Return {sum(returns) / 100:.2f} after {counter.get_counts()['learner_steps']} updates")
