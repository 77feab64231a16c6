"""The film of an episode, for `agent57 eval --video`."""
