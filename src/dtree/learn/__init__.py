"""The scikit-learn estimators: parameters in, a Model out."""
