"""The searches for a word that a network gets wrong. Each returns a confirmed word, or None.

``Enumeration``, ``pump``, ``beam`` and ``DriftSearch`` search, ``respell`` and ``shrink`` simplify what they
find, and ``family`` generalises it. All ask through a ``ClaimTester``. Words are arrays of columns, and work
is in a ``Budget``'s unit.
"""

from extract._refutation.beam_search import beam
from extract._refutation.drift import DriftSearch
from extract._refutation.enumeration import Enumeration
from extract._refutation.families import Family, family
from extract._refutation.lassos import LassoSampler
from extract._refutation.pumping import pump
from extract._refutation.respelling import respell
from extract._refutation.shrinking import shrink
from extract._refutation.tester import ClaimTester, columns_of, length_note
