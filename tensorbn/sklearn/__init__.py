"""Estimators for scikit-learn. They need the extra: pip install 'tensorbn[sklearn]'."""

from tensorbn.sklearn.classifier import Classifier
from tensorbn.sklearn.imputer import Imputer

__all__ = ["Classifier", "Imputer"]
