"""Fits and predicts on a Dask cluster, with the same learners as on one machine."""

from dtree.extras import require

require("distributed", "dask")

from dtree.dask.fitting import fit  # noqa: E402
from dtree.dask.prediction import predict, predict_proba  # noqa: E402

__all__ = ["fit", "predict", "predict_proba"]
