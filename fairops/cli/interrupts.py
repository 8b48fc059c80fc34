from .failures import INTERRUPTED, interruptible

__all__ = ["INTERRUPTED", "interruptible"]
