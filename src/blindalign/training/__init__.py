"""Joint training: each party trains on its own rows, and the coordinator sees only masked uploads."""

from blindalign.training.learners import Learner
from blindalign.training.model import Model
from blindalign.training.prediction import predict
from blindalign.training.roles import Coordinator, join, join_with
from blindalign.training.runs import Result
from blindalign.training.scaling import Scaling

__all__ = ["Coordinator", "Learner", "Model", "Result", "Scaling", "join", "join_with", "predict"]
