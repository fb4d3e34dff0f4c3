"""The studies' result file."""

from pydantic import BaseModel


class Alarms(BaseModel):
    """Runs in which arms that are the same were, at any look, called different."""

    design: str
    runs: int
    false_alarms: int
    naive_false_alarms: int
    """At 5%: for clicks by a z-test of the pooled rates, at the same looks, and for revenue by
    Welch's test of the plain means, from the hundredth order on."""


class FalseAlarms(Alarms):
    users: int
    sample_ratio_alarms: int
    """At the end of a run."""


class Races(BaseModel):
    """Runs that are checked after every click, and stop at the first verdict."""

    runs: int
    right: int
    wrong: int
    user_limit: int
    median_users: int | None
    """Until the right verdict. None if most runs did not reach it."""


class PlantedLift(Races):
    lift: float
    covered: int
    """Runs whose last interval held the planted lift."""


class Designs(BaseModel):
    """A split test and interleaving of one pair. The right verdict is the higher click chance."""

    variants: list[str]
    click_rates: list[float]
    split: Races
    interleaved: Races
    users_ratio: float | None
    """How many times more users the split test needs."""


class Studies(BaseModel):
    format: int = 1
    dataset: str
    dataset_fingerprint: str
    model_versions: dict[str, str]
    seed: int
    held_out_users: int
    click_rate: float
    """The first variant's, which all arms of the A/A and planted-lift studies run."""
    same_arms: list[FalseAlarms]
    planted: list[PlantedLift]
    designs: list[Designs]


class RevenueLift(PlantedLift):
    design: str


class RevenueStudies(BaseModel):
    """Each run is checked after every order and return."""

    format: int = 1
    dataset: str
    dataset_fingerprint: str
    seed: int
    customers: int
    orders: int
    returns: int
    median_order: float
    largest_order: float
    same_arms: list[Alarms]
    planted: list[RevenueLift]
