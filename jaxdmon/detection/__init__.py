"""Methods: what is learnt from a baseline, and what is then measured on each snapshot."""

from jaxdmon.detection.paper import Paper

__all__ = ["Paper"]
