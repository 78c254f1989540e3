from . import online as online
from . import pacing as pacing
