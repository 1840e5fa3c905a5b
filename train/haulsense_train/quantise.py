"""Converts a Keras model to a bundle's full-int8 network."""

import os
import sys
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace

from haulsense.inference.network import QuantisedNetwork
from haulsense_bundle.contents import Network
from haulsense_train.arrays import Array
from haulsense_train.framework import keras, tf

CALIBRATION_ROW_COUNT = 3000
REFERENCE_ROW_COUNT = 32


@dataclass(frozen=True)
class FeatureScaler:
    """Min-max scaling of each feature to 0-1, identical to the gateway's."""

    lower_bounds: Array
    upper_bounds: Array

    @classmethod
    def fit_bounds(cls, feature_rows: Array, tail_pct: float = 0.0) -> FeatureScaler:
        lower_bounds, upper_bounds = np.percentile(
            feature_rows.astype(float), [tail_pct, 100 - tail_pct], axis=0
        )
        return cls(lower_bounds, np.maximum(upper_bounds, lower_bounds + 1e-3))

    def scale_features(self, feature_rows: Array) -> Array:
        return np.asarray(
            np.clip((feature_rows - self.lower_bounds) / (self.upper_bounds - self.lower_bounds), 0, 1),
            np.float32,
        )


def quantise_model(
    model: Any,
    scaling: FeatureScaler,
    feature_rows: Array,
    feature_names: Sequence[str],
    settings: Mapping[str, float],
) -> Network:
    """Quantise `model`, which takes scaled features. Calibrate on the unscaled `feature_rows`."""
    calibration_rows = feature_rows[
        np.random.default_rng(0).permutation(len(feature_rows))[:CALIBRATION_ROW_COUNT]
    ]
    input_tensor = keras.Input(batch_shape=(1, len(feature_names)))
    converter = tf.lite.TFLiteConverter.from_keras_model(keras.Model(input_tensor, model(input_tensor)))
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: (
        [row[None]] for row in scaling.scale_features(calibration_rows)
    )
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
    converter.inference_input_type = converter.inference_output_type = tf.int8
    # tflite-runtime 2.14, which 32-bit Arm images supply, has no per-channel dense kernels.
    converter._experimental_disable_per_channel_quantization_for_dense_layers = True
    with _suppress_output():
        tflite = converter.convert()
    reference_inputs = calibration_rows[:REFERENCE_ROW_COUNT].astype(float).round(6)
    network = Network(
        tflite,
        list(feature_names),
        scaling.lower_bounds.tolist(),
        scaling.upper_bounds.tolist(),
        dict(settings),
        reference_inputs.tolist(),
        [],
    )
    return replace(network, reference_outputs=run_inference(network, reference_inputs).tolist())


def run_inference(network: Network, feature_rows: Array) -> Array:
    """Return the int8 outputs that the gateway computes for each of `feature_rows`."""
    quantised_network = QuantisedNetwork(network)
    return np.array([quantised_network.run_inference(row).tolist() for row in feature_rows.tolist()], np.int8)


@contextmanager
def _suppress_output() -> Iterator[None]:
    """Redirect file descriptors 1 and 2 to the null device: the converter's native code logs to them."""
    streams = (sys.stdout, sys.stderr)
    for stream in streams:
        stream.flush()
    saved_descriptors = {descriptor: os.dup(descriptor) for descriptor in (1, 2)}
    try:
        with (
            Path(os.devnull).open("w") as null_file,
            redirect_stdout(null_file),
            warnings.catch_warnings(action="ignore"),
        ):
            for descriptor in saved_descriptors:
                os.dup2(null_file.fileno(), descriptor)
            yield
    finally:
        for stream in streams:
            stream.flush()
        for descriptor, saved_descriptor in saved_descriptors.items():
            os.dup2(saved_descriptor, descriptor)
            os.close(saved_descriptor)
