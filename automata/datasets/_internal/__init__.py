"""What our other packages use of the data sets beyond the public names. It may change."""

from automata.datasets._dataset import MAX_CLASSES, Labeller
from automata.datasets._generate import class_samplers
