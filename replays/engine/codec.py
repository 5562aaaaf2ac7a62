from sat.core.codec import decode

__all__ = ["decode"]
