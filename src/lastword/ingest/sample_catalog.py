"""The generated catalog of the demo's shop."""

import json
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl


@dataclass(frozen=True)
class Department:
    brands: str
    styles: str
    products: dict[str, int]
    """Usual prices, in the order in which people buy: each is an accessory to the one before."""


DEPARTMENTS = {
    "Coffee": Department(
        "Morvelle Brewhaven Tazzina Kaldera",
        "Stainless Compact Barista Classic Precision",
        {"Espresso Machine": 320, "Burr Grinder": 110, "Milk Frother": 35, "Coffee Tamper": 18},
    ),
    "Camping": Department(
        "Ridgefern Tarnway Coldpine Highmoor",
        "Ultralight Alpine Packable All-Season Backcountry",
        {"Dome Tent": 190, "Sleeping Bag": 95, "Camp Stove": 48, "Lantern": 22},
    ),
    "Photography": Department(
        "Lumora Veltrix Okuno Halide",
        "Travel Studio Weatherproof Pro Everyday",
        {"Mirrorless Camera": 780, "Prime Lens": 290, "Tripod": 75, "Camera Bag": 45},
    ),
    "Cycling": Department(
        "Spokewell Veloria Gravia Tourmal",
        "Commuter Touring Gravel Lightweight Urban",
        {"Bicycle": 640, "Bike Helmet": 60, "Bike Lock": 32, "Floor Pump": 26},
    ),
    "Guitars": Department(
        "Fretwood Amberline Sonnet Duskin",
        "Vintage Stage Beginner Signature Deluxe",
        {"Electric Guitar": 420, "Guitar Amplifier": 160, "Delay Pedal": 85, "Guitar Strap": 19},
    ),
    "Baking": Department(
        "Hearthly Ovenna Crumbwell Farina",
        "Artisan Heavy-Duty Family Nonstick Heritage",
        {"Stand Mixer": 260, "Mixing Bowl Set": 34, "Loaf Pan": 17, "Cooling Rack": 12},
    ),
}
_COLORS = ("Black", "White", "Slate", "Red", "Olive", "Navy", "Sand", "Copper")
START_MS = 1_704_067_200_000  # 2024-01-01
DAY_MS = 86_400_000


def generate_catalog(
    count: int, random: np.random.Generator, departments: Mapping[str, Department] = DEPARTMENTS
) -> pl.DataFrame:
    """Items, each with its `step`: its place among its department's products."""
    kinds = [
        (category, step, product)
        for category, department in departments.items()
        for step, product in enumerate(department.products)
    ]
    # Shuffled, so that neither an id nor a model number says what an item is.
    numbers, models = random.permutation(count) + 1, random.permutation(count) + 100
    records = []
    for row in range(count):
        category, step, product = kinds[row % len(kinds)]
        department = departments[category]
        brands = department.brands.split()
        brand = brands[row // len(kinds) % len(brands)]
        style, color = random.choice(department.styles.split()), str(random.choice(_COLORS))
        price = round(department.products[product] * random.lognormal(0, 0.3)) + 0.99
        records.append(
            {
                "item_id": f"sku-{numbers[row]:04}",
                "title": f"{brand} {style} {product} {brand[0]}{models[row]}, {color}",
                "category": category,
                "brand": brand,
                "price": round(price, 2),
                "description": f"{style} {product.lower()} in {color.lower()}, by {brand}.",
                "extra": json.dumps({"color": color, "year": int(random.integers(2019, 2025))}),
                "step": step,
            }
        )
    return pl.DataFrame(records)
