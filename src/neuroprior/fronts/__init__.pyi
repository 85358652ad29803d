from .basic import Pixels as Pixels
from .table import FRONTS as FRONTS
from .table import Front as Front
