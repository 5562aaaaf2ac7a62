"""A tool is a typed function. The model reads its name, its parameters and its docstring."""

from sat.tools import ToolError

SHOP = {
    "hinge": {"in_stock": 1847, "price_cents": 319},
    "bracket": {"in_stock": 962, "price_cents": 1275},
    "dowel": {"in_stock": 14306, "price_cents": 17},
    "latch": {"in_stock": 433, "price_cents": 2849},
}


def look_up(item: str) -> dict[str, int]:
    """Give how many of an item the shop has in stock, and the price of one in cents."""
    name = item.strip().lower()
    for known, record in SHOP.items():
        if name.startswith(known):  # so that "hinges" finds "hinge"
            return record
    # The model sees this, and may try again. Any other exception leaves the call pending.
    raise ToolError(f"The shop has no {item!r}. It has: {', '.join(SHOP)}.")
