from .contours import find_contours as find_contours
from .layer import DEFAULT_SIGMAS as DEFAULT_SIGMAS
from .layer import MIN_SIGMA as MIN_SIGMA
from .layer import PushPullCORF as PushPullCORF
