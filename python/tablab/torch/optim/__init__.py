"""Optimizers and learning-rate schedules."""

from tablab.torch.optim import lr_scheduler, swa_utils
from tablab.torch.optim._adafactor import Adafactor
from tablab.torch.optim._muon import Muon
from tablab.torch.optim.adadelta import Adadelta
from tablab.torch.optim.adagrad import Adagrad
from tablab.torch.optim.adam import Adam
from tablab.torch.optim.adamax import Adamax
from tablab.torch.optim.adamw import AdamW
from tablab.torch.optim.asgd import ASGD
from tablab.torch.optim.lbfgs import LBFGS
from tablab.torch.optim.nadam import NAdam
from tablab.torch.optim.optimizer import Optimizer
from tablab.torch.optim.radam import RAdam
from tablab.torch.optim.rmsprop import RMSprop
from tablab.torch.optim.rprop import Rprop
from tablab.torch.optim.sgd import SGD
from tablab.torch.optim.sparse_adam import SparseAdam

__all__ = [
    "ASGD",
    "LBFGS",
    "SGD",
    "Adadelta",
    "Adafactor",
    "Adagrad",
    "Adam",
    "AdamW",
    "Adamax",
    "Muon",
    "NAdam",
    "Optimizer",
    "RAdam",
    "RMSprop",
    "Rprop",
    "SparseAdam",
    "lr_scheduler",
    "swa_utils",
]
