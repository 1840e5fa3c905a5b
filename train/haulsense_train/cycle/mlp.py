"""Training loop of the deployed multilayer perceptron."""

from typing import Any

import numpy as np

from haulsense.cycle.hysteresis import CYCLE_CLASSES
from haulsense.progress import ProgressFactory, ignore_progress
from haulsense_train.arrays import Array
from haulsense_train.framework import keras, reset_keras_session

HIDDEN_SIZES = (64, 32)
BATCH_SIZE = 256
STEPS_PER_EXECUTION = 100
STEPS_PER_FIT = 1000
LEARNING_RATE = 4e-3
WEIGHT_DECAY = 0.05
INPUT_NOISE_STD = 0.04  # fraction of each feature's range; prevents overfitting to the training drives
LABEL_SMOOTHING = 0.02  # bounds the logits, which reduces the int8 quantisation step


def fit_mlp(
    rows: Array,
    labels: Array,
    weights: Array,
    step_count: int,
    seed: int,
    progress: ProgressFactory = ignore_progress,
) -> Any:
    """Fit the MLP to `rows`, which are scaled to [0, 1] and sampled in proportion to `weights`."""
    reset_keras_session(seed)
    rng = np.random.default_rng(seed)
    hidden_layers = [keras.layers.Dense(size, "relu") for size in HIDDEN_SIZES]
    model = keras.Sequential(
        [keras.Input(rows.shape[1:]), *hidden_layers, keras.layers.Dense(len(CYCLE_CLASSES), "softmax")]
    )
    model.compile(
        keras.optimizers.AdamW(
            keras.optimizers.schedules.CosineDecay(LEARNING_RATE, step_count), WEIGHT_DECAY
        ),
        keras.losses.CategoricalCrossentropy(label_smoothing=LABEL_SMOOTHING),
        steps_per_execution=STEPS_PER_EXECUTION,
        jit_compile=False,
    )
    targets = np.eye(len(CYCLE_CLASSES), dtype=np.float32)[labels]
    probabilities = weights / weights.sum()
    with progress("cycle MLP", step_count, "step") as advance_progress:
        for first_step in range(0, step_count, STEPS_PER_FIT):
            batch_count = min(STEPS_PER_FIT, step_count - first_step)
            indices = rng.choice(len(rows), batch_count * BATCH_SIZE, p=probabilities)
            noise = INPUT_NOISE_STD * rng.standard_normal((len(indices), rows.shape[1]), np.float32)
            model.fit(rows[indices] + noise, targets[indices], BATCH_SIZE, shuffle=False, verbose=0)
            advance_progress(batch_count)
    return model
