"""The Python interface. Its modules import the heavy libraries only once there is work for them."""

from blindalign.api.offline import inspect, prepare
from blindalign.api.rehearsal import rehearse
from blindalign.api.result import Result
from blindalign.api.roles import Coordinator, Host, join
from blindalign.progress import Progress
from blindalign.reports import Report

__all__ = ["Coordinator", "Host", "Progress", "Report", "Result", "inspect", "join", "prepare", "rehearse"]
