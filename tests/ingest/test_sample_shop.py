import polars as pl
import pytest

from lastword.ingest.timed_shop import generate_timed_shop
from tests.untimed_shop import generate_shop


@pytest.mark.parametrize(("users", "items"), [(300, 150), (20, 5)])
def test_the_shop_is_seeded_and_has_no_repeats(users, items):
    events, catalog = generate_shop(users, items)
    assert events.equals(generate_shop(users, items)[0])
    assert not events.equals(generate_shop(users, items, seed=1)[0])
    assert (events["user_id"].n_unique(), catalog["title"].n_unique()) == (users, items)
    assert not events.select("user_id", "item_id").is_duplicated().any()
    assert events.select(pl.col("timestamp").diff().over("user_id").min()).item() > 0


def test_an_item_says_much_about_the_next():
    events, catalog = generate_shop(300, 150)
    brands = events.join(catalog, on="item_id", maintain_order="left")["brand"]
    assert (brands == brands.shift()).mean() > 5 / catalog["brand"].n_unique()


def test_the_timed_shop_has_orders_rebuying_guests_and_a_season():
    events, catalog, guests = generate_timed_shop(200, 120)
    assert events.equals(generate_timed_shop(200, 120)[0])
    assert set(events["type"]) == {"view", "purchase", "return"}
    assert len(guests) > 100 and not guests["user_id"].count()

    bought = events.filter(type="purchase").join(catalog, on="item_id")
    assert len(bought) > 1.5 * bought["order_id"].n_unique()
    assert bought.select("user_id", "item_id").is_duplicated().mean() > 0.2
    assert ((bought["value"] - bought["quantity"] * bought["price"]).abs() < 0.01).all()

    viewed = events.filter(type="view").join(catalog, on="item_id")
    month = pl.from_epoch("timestamp", "ms").dt.month()
    july, january = ((viewed.filter(month == m)["category"] == "Camping").mean() for m in (7, 1))
    assert july > 2 * january
