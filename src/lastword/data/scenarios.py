"""The pages of a shop that ask for a slate."""

from typing import Literal

Scenario = Literal["for-you", "trending", "buy-again", "similar", "together", "search"]
ANCHORED: tuple[Scenario, ...] = ("similar", "together")
"""Those that answer for the items on the page, and not for the user."""
