"""Haiku modules: the Q networks, the encoder, input normalisation and tuned layers."""
