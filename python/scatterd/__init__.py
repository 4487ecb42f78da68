"""Talks to a scatterd, opens its files, and runs its pipeline in this process.

The manual is docs/reference/python.md.
"""

from .analysis import analyze
from .control import Control, Refused, SeriesIncomplete
from .keys import Keys
from .reducer import Batch, Reducer
from .results import Result
from .sender import Sender, Series
from .subscriber import Message, Subscriber

__all__ = [
    "Batch",
    "Control",
    "Keys",
    "Message",
    "Reducer",
    "Refused",
    "Result",
    "Sender",
    "Series",
    "SeriesIncomplete",
    "Subscriber",
    "analyze",
]
