"""What our other packages use of the pictures beyond the public names. It may change."""

from automata.drawing._diagram import MAX_STATES, too_large
from automata.drawing._summary import Algebra, Facts, MooreFacts
