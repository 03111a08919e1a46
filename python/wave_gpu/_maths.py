"""The intrinsics that work on the host too."""


def cdiv(x: int, y: int) -> int:
    """`x / y`, rounded up."""
    quotient, remainder = divmod(x, y)
    return quotient + (remainder != 0)
