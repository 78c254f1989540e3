# What `curriculum_sd` offers. lazy_loader imports each name on first use, and type checkers read this file.
from . import analysis as analysis
from . import scoring as scoring
from .adapters.curriculum_callback import CurriculumCallback as CurriculumCallback
from .adapters.record_callback import RecordDynamics as RecordDynamics
from .adapters.recorder import DynamicsRecorder as DynamicsRecorder
from .analysis.agreement import agreement as agreement
from .analysis.agreement import ensemble as ensemble
from .analysis.compare import compare as compare
from .analysis.comparison import Comparison as Comparison
from .analysis.search import two_stage_search as two_stage_search
from .analysis.tradeoff import pruning_curve as pruning_curve
from .base.checks import Notice as Notice
from .cleaning.label_errors import issue_gallery as issue_gallery
from .cleaning.label_errors import label_issues as label_issues
from .cleaning.label_errors import recommended_curriculum as recommended_curriculum
from .cleaning.pruning import prune as prune
from .curriculum import pacing as pacing
from .curriculum.dcl import DynamicCurriculum as DynamicCurriculum
from .curriculum.ordering import Curriculum as Curriculum
from .curriculum.sampler import CurriculumSampler as CurriculumSampler
from .data.dataset import Data as Data
from .data.modalities.audio import LogMel as LogMel
from .data.scores import Scores as Scores
from .data.sources.load import load as load
from .features.embedding import embed as embed
from .features.feature_values import Features as Features
from .features.model_files import WeightsUnavailableError as WeightsUnavailableError
from .study.findings import Findings as Findings
from .study.study import Study as Study
from .training.dynamics import Dynamics as Dynamics
from .training.optim import StepDecay as StepDecay
from .training.recipe import Recipe as Recipe
from .training.run import Run as Run
from .training.train import DivergedError as DivergedError
from .training.train import train as train

__version__: str
