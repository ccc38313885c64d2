from fastcritic import envs as envs, kernels as kernels, learners as learners, sims as sims
from fastcritic.core.policy import Policy as Policy
from fastcritic.core.reports import Report as Report
from fastcritic.distilling.distillation import distil as distil
from fastcritic.improving.findings import Improvement as Improvement
from fastcritic.improving.improvement import improve as improve
from fastcritic.kernels import Spaces as Spaces
from fastcritic.learners import (
    HLADP as HLADP,
    PPO as PPO,
    FuzzyActorCritic as FuzzyActorCritic,
    Learner as Learner,
    Rules as Rules,
)
from fastcritic.papers.reproduction import reproduce as reproduce
from fastcritic.pictures.animation import animate as animate
from fastcritic.pictures.policies import plot_policy as plot_policy
from fastcritic.pictures.runs import plot as plot
from fastcritic.pictures.traffic.density_map import density_map as density_map
from fastcritic.plugins.gym_sim import from_gymnasium as from_gymnasium
from fastcritic.policies.agent import Agent as Agent
from fastcritic.policies.exporting import export as export
from fastcritic.policies.readable import rules as rules
from fastcritic.policies.sumo_controller import SumoController as SumoController
from fastcritic.registry import catalogue as catalogue
from fastcritic.runs.evaluation import evaluate as evaluate
from fastcritic.runs.training import resume as resume, train as train
from fastcritic.sims import (
    Acrobot as Acrobot,
    Arterial as Arterial,
    CartPole as CartPole,
    Grid as Grid,
    Intersection as Intersection,
    MountainCar as MountainCar,
    MountainCarContinuous as MountainCarContinuous,
    MountainCarPaper as MountainCarPaper,
    Pendulum as Pendulum,
    Scenario as Scenario,
    Simulator as Simulator,
    Traffic as Traffic,
)
from fastcritic.storage.run import Run as Run, load as load
from fastcritic.studies.report import StudyReport as StudyReport
from fastcritic.studies.study import Study as Study
from fastcritic.studies.sweeping import sweep as sweep
from fastcritic.tuning.search import tune as tune
from fastcritic.tuning.verdict import Tuning as Tuning
