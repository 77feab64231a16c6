"""The intrinsic rewards, each written against `algorithm.intrinsic`."""
