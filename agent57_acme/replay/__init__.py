"""The replay protocols of `agent.protocols`, on Reverb and in device memory."""
