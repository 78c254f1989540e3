from . import pacing as pacing
