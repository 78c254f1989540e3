"""`transfer_teacher` on CIFAR-10's resnet18.a1_in1k features.

python benchmarks/teacher.py speed     10,000 images, against SVC(probability=True)
python benchmarks/teacher.py memory    all 50,000, from images to scores
"""

import sys
import warnings

import numpy as np
from common import peak_gigabytes, record, timed
from scipy.stats import spearmanr
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

import curriculum_sd as csd


def speed() -> None:
    data = csd.load("cifar10").sample(10_000)
    features, labels = csd.scoring.teacher_features(data), data.train.labels

    def reference() -> np.ndarray:
        with warnings.catch_warnings(action="ignore"):  # scikit-learn 1.9 deprecates what the papers' code calls
            machine = SVC(probability=True, random_state=0).fit(features, labels)
            return 1 - machine.predict_proba(features)[np.arange(len(labels)), labels]

    def ours() -> np.ndarray:
        return csd.scoring.transfer_teacher(data, features=features).values

    (values, seconds), (expected, slow) = timed(ours), timed(reference)
    with threadpool_limits(1):
        alone = timed(ours)[1]
    spearman = spearmanr(values, expected)[0]
    assert spearman >= 0.99
    record(
        "teacher_speed", spearman=spearman, speedup=slow / seconds, speedup_on_one_thread=slow / alone, seconds=seconds
    )


def memory() -> None:
    data = csd.load("cifar10")
    scores = csd.scoring.transfer_teacher(data)
    published = csd.agreement([scores, csd.scoring.published_c_score(data)]).iloc[0, 1]
    record("teacher_memory", examples=len(scores), peak_gb=peak_gigabytes(), c_score_spearman=published)


{"speed": speed, "memory": memory}[sys.argv[1]]()
