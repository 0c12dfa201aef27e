"""Neural network layers, with PyTorch's interface."""

from tablab.torch.nn import attention as attention
from tablab.torch.nn import functional as functional
from tablab.torch.nn import init as init
from tablab.torch.nn import quantized as quantized
from tablab.torch.nn import utils as utils
from tablab.torch.nn.modules import *  # noqa: F403
from tablab.torch.nn.parallel import DataParallel as DataParallel
from tablab.torch.nn.parameter import Buffer as Buffer
from tablab.torch.nn.parameter import Parameter as Parameter
from tablab.torch.nn.parameter import UninitializedBuffer as UninitializedBuffer
from tablab.torch.nn.parameter import UninitializedParameter as UninitializedParameter
