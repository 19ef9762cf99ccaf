"""``extract_dfa``: the methods, and the choice among their DFAs."""

from extract._extraction.clustering import Clustering, Quantizer, kmeans, som
from extract._extraction.domain import DEFAULT_LENGTH, SampledDomain, SampleLength
from extract._extraction.extract import has_many_classes
from extract._extraction.refinement import RefinementEquivalence
from extract._extraction.result import Candidate, Share
