"""The trusted code of a proof. Nothing here searches.

``check`` runs the induction on the ``images`` of sets under a step graph. Those come from one rule for each
of its ``operations``, in ``affine`` arithmetic and under the assumptions in ``rounding``. ``ellipsoids``
tests whether an image lies in one.
"""

from extract._checker.certificate_file import file_content

__all__ = ["file_content"]
