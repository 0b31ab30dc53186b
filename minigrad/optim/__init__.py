"""Optimizers, and schedules for their learning rates."""

from . import lr_scheduler
from .algorithms import SGD, Adadelta, Adam, AdamW, RMSprop
from .optimizer import Optimizer

__all__ = ["SGD", "Adadelta", "Adam", "AdamW", "Optimizer", "RMSprop", "lr_scheduler"]
