from sat.estimates.pacing import RemainingCalls as Pace

__all__ = ["Pace"]
