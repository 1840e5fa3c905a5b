import numpy as np
import pytest
from sklearn.svm import SVC

from haulsense.inference.svm import SupportVectorMachine
from haulsense_train.adhesion.svm_fit import export_svm


@pytest.mark.parametrize("classes", [(0, 1, 2, 3), (0, 2, 3), (0, 1)])
def test_svm_predictions_match_scikit_learn(classes):
    rng = np.random.default_rng(0)
    latent_vectors = rng.integers(-128, 128, (10_600, 8), dtype=np.int8)
    # Mostly random labels produce many small vote margins and ties.
    labels = np.array(classes)[(latent_vectors[:600, 0] // 64 + rng.integers(0, 3, 600)) % len(classes)]
    model = SVC(C=10, gamma=5e-5).fit(latent_vectors[:600], labels)
    exported_svm = SupportVectorMachine(export_svm(model, latent_vectors[:4]))
    assert [
        exported_svm.predict_class(latent_vector) for latent_vector in latent_vectors[600:]
    ] == model.predict(latent_vectors[600:]).tolist()
