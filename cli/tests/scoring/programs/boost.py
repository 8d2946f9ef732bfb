"""Grows LightGBM's trees on an OpenCL device. The library itself works on the host between its kernels."""

import lightgbm
import numpy as np

features = np.random.default_rng(1).random((2_000_000, 4), dtype=np.float32)
rows = lightgbm.Dataset(features, features.sum(axis=1))
lightgbm.train({"device": "gpu", "max_bin": 15, "num_threads": 1, "num_leaves": 4, "verbose": -1}, rows, 12)
