"""Joint training: each party trains on its own rows, and the coordinator sees only masked uploads."""

from blindalign.training.api import Coordinator, join, join_with
from blindalign.training.by_row.learners import Learner
from blindalign.training.by_row.parties import Result
from blindalign.training.by_row.scaling import Scaling
from blindalign.training.models.model import Model
from blindalign.training.prediction import predict

__all__ = ["Coordinator", "Learner", "Model", "Result", "Scaling", "join", "join_with", "predict"]
