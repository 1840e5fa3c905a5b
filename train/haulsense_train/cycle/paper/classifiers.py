"""The paper's multilayer perceptron, and its Naive Bayes baseline."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from sklearn.naive_bayes import GaussianNB

from haulsense_train.arrays import Array
from haulsense_train.framework import keras, reset_keras_session, tf
from haulsense_train.quantise import FeatureScaler

EXPANDING_LAYER_SIZES = (32, 64, 128, 256, 512)
CONTRACTING_LAYER_SIZES = (256, 64)
DROPOUT_RATE = 0.2  # after each contracting layer
LEARNING_RATE = 1e-4
BATCH_SIZE = 64
SAMPLES_PER_CLASS = 1000  # in each epoch
EPOCH_COUNT = 100
PREDICTION_BATCH_SIZE = 1024

type Classifier = Callable[[Array], Array]


def fit_naive_bayes(rows: Array, labels: Array) -> Classifier:
    """Fit with uniform priors, to match the MLP's class-balanced sampling."""
    scaler, class_count = _fit_scaler(rows), len(np.unique(labels))
    model = GaussianNB(priors=np.full(class_count, 1 / class_count)).fit(scaler(rows), labels)
    return lambda input_rows: np.asarray(model.predict(scaler(input_rows)))


def build_mlp(feature_count: int, class_count: int) -> Any:
    layers = [
        keras.Input((feature_count,)),
        *(keras.layers.Dense(size, "relu") for size in EXPANDING_LAYER_SIZES),
    ]
    for size in CONTRACTING_LAYER_SIZES:
        layers += [keras.layers.Dense(size, "relu"), keras.layers.Dropout(DROPOUT_RATE)]
    return keras.Sequential([*layers, keras.layers.Dense(class_count, "softmax")])


def train_mlp_epochs(rows: Array, labels: Array, seed: int, epoch_count: int) -> Iterator[Classifier]:
    """Yield the classifier after each epoch. All share one model, which later epochs mutate."""
    reset_keras_session(seed)
    rng, scaler = np.random.default_rng(seed), _fit_scaler(rows)
    classes, targets = np.unique(labels, return_inverse=True)
    model, optimiser = build_mlp(rows.shape[1], len(classes)), keras.optimizers.Adam(LEARNING_RATE)
    optimiser.build(model.trainable_variables)

    def train_epoch(inputs: Any, epoch_targets: Any) -> None:
        for offset in tf.range(0, len(inputs), BATCH_SIZE):
            with tf.GradientTape() as tape:
                probabilities = model(inputs[offset : offset + BATCH_SIZE], training=True)
                batch_targets = epoch_targets[offset : offset + BATCH_SIZE]
                losses = keras.losses.sparse_categorical_crossentropy(batch_targets, probabilities)
                loss = tf.reduce_mean(losses)
            optimiser.apply(tape.gradient(loss, model.trainable_variables), model.trainable_variables)

    # One graph call for each epoch, because the overhead of Keras's `fit` exceeds the computation time.
    run_epoch_graph = tf.function(train_epoch)
    predict_class_indices = tf.function(
        lambda inputs: tf.argmax(model(inputs), axis=1), [tf.TensorSpec((None, rows.shape[1]))]
    )

    def classify_rows(input_rows: Array) -> Array:
        offsets = range(PREDICTION_BATCH_SIZE, len(input_rows), PREDICTION_BATCH_SIZE)
        batches = np.split(scaler(input_rows), offsets)
        return np.asarray(classes[np.concatenate([predict_class_indices(batch) for batch in batches])])

    scaled_rows = scaler(rows)
    for _ in range(epoch_count):
        indices = sample_epoch_indices(targets, rng)
        run_epoch_graph(scaled_rows[indices], targets[indices])
        yield classify_rows


def sample_epoch_indices(labels: Array, rng: np.random.Generator) -> Array:
    """Sample `SAMPLES_PER_CLASS` indices per class and shuffle. Only smaller classes use replacement."""
    indices_by_class = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    sampled_indices = [
        rng.choice(indices, SAMPLES_PER_CLASS, replace=len(indices) < SAMPLES_PER_CLASS)
        for indices in indices_by_class
    ]
    return rng.permutation(np.concatenate(sampled_indices))


def _fit_scaler(rows: Array) -> Callable[[Array], Array]:
    """Fit a scaler to [0, 1] that imputes NaN with the training mean. The paper has no missing values."""
    means = np.nansum(rows, axis=0) / np.maximum((~np.isnan(rows)).sum(axis=0), 1)
    scaling = FeatureScaler.fit_bounds(np.where(np.isnan(rows), means, rows))
    return lambda input_rows: scaling.scale_features(np.where(np.isnan(input_rows), means, input_rows))
