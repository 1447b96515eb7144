"""Trains and applies five usual models of scikit-learn: sklearn_models.py [SECONDS_OF_CPU]

Gradient boosting and k-means use OpenMP's threads, and the linear algebra uses OpenBLAS's.
"""

import sys
import time

from sklearn.cluster import KMeans
from sklearn.datasets import make_classification
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler


def classify(features, labels):
    linear = make_pipeline(StandardScaler(), LogisticRegression())
    cross_val_score(linear, features, labels, cv=3)
    for model in (RandomForestClassifier(5, max_depth=8), HistGradientBoostingClassifier(max_iter=15)):
        model.set_params(random_state=1).fit(features, labels).score(features, labels)


def cluster(features):
    KMeans(8, n_init=2, random_state=1).fit_predict(PCA(10).fit_transform(features))


def main(seconds):
    features, labels = make_classification(10_000, 40, n_informative=12, random_state=1)
    end = time.process_time() + seconds
    while time.process_time() < end:
        classify(features, labels)
        cluster(features)


main(float(sys.argv[1]) if sys.argv[1:] else 3)
