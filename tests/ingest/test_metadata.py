"""Item and user files."""

import json

import polars as pl
import pytest

from lastword.core.errors import InputError
from lastword.ingest.summary import summarize

LOG = "user,item\na,1\na,2\nb,1\nb,2\nb,3\n"
ITEMS = [
    {"id": 1, "name": "Tent", "price": 1234.5, "inStock": True, "code": "007", "tags": ["a", 2]},
    {"id": 2, "name": "Lamp", "price": None, "inStock": False, "size": 3, "since": "2024-03-15"},
    {"id": 9, "name": "Stove"},
]
SPREADSHEET = """\
ID;Name;Price;inStock;Code;Tags;Size;Since
1;Tent;1.234,50 €;TRUE;007;['a', 2];;
2;Lamp;;FALSE;;;3,0;15.03.2024
9;Stove;;;;;;
Total;;1.234,50 €;;;;3;
"""


def json_lines(records):
    return "\n".join(map(json.dumps, records))


def test_further_fields_keep_their_types_in_every_format(load, tmp_path):
    dataset = load(LOG, items=json_lines(ITEMS))
    assert dataset.catalog.item("1").price == 1234.5
    assert dataset.catalog.item("1").model_extra == {
        "inStock": True,
        "code": "007",
        "tags": ["a", 2],
    }
    assert load(LOG, items=SPREADSHEET).fingerprint == dataset.fingerprint

    pl.DataFrame({"id": [1.0], "tags": [["a", "b"]]}).write_parquet(tmp_path / "items")
    assert load(LOG, items=tmp_path / "items").catalog.item("1").model_extra == {"tags": ["a", "b"]}


def test_items_with_no_metadata_load_and_cold_ones_join_only_at_a_count_of_one(load):
    dataset = load(LOG, items=SPREADSHEET)
    assert sorted(dataset.catalog.ids) == ["1", "2", "3", "9"]
    assert dataset.catalog.visible.all()
    summary = summarize(dataset)
    assert (summary["items_without_metadata"], summary["cold_items"]) == (1, 1)
    assert sorted(load(LOG, items=SPREADSHEET, min_count=2).catalog.ids) == ["1", "2"]


def test_amazons_raw_metadata(load):
    full = {
        "parent_asin": "1",
        "asin": "other",
        "title": "Tent",
        "main_category": "Sports",
        "categories": ["Sports", "Tents"],
        "store": "Ridge",
        "description": ["Dry.", "Light."],
        "price": 99.5,
        "images": [{"large": "tent.jpg"}],
    }
    sparse = full | {"parent_asin": "2", "categories": [], "store": None, "description": []}
    sparse |= {"price": "from 14.99", "features": ["Bright"], "details": {"Brand": "Lux"}}
    empty = dict.fromkeys(full, "") | {"parent_asin": "3", "images": [], "description": [""]}
    catalog = load(LOG, items=json_lines([full, sparse, empty])).catalog
    fields = catalog.frame.sort("item_id").select("category", "brand", "price", "description")
    assert fields.rows() == [
        ("Tents", "Ridge", 99.5, "Dry. Light."),
        ("Sports", "Lux", None, "Bright"),
        (None, None, None, None),
    ]
    assert catalog.item("1").model_extra["image_url"] == "tent.jpg"
    assert catalog.matching({"categories": ["tents"]}).sum() == 1


@pytest.mark.parametrize("title", ["[2024]", "[REC]", "{'a': 1}", "[1.10]", "NA"])
def test_a_title_stays_as_it_was_written(load, title):
    assert load(LOG, items=f"id,title\n1,{title}\n").catalog.item("1").title == title


def test_a_wrong_price_is_refused_with_its_line(load):
    with pytest.raises(InputError, match="line 3: price '#REF!' is not a number"):
        load(LOG, items="id,price\n1,2\n2,#REF!\n")


def test_the_last_row_of_a_repeated_item_wins(load):
    dataset = load(LOG, items="id,title\n1,Old\n1,New\n")
    assert dataset.catalog.item("1").title == "New"
    assert "line 3" in dataset.manifest.notes["warnings"][0]


@pytest.mark.parametrize("min_count", [1, 2])
def test_a_file_whose_ids_match_nothing_is_warned_of(load, min_count):
    dataset = load(LOG, items="id,title,size\nT1,Tent,3\n", min_count=min_count)
    assert "--column item_id=NAME" in dataset.manifest.notes["warnings"][0]


def test_users_get_their_attributes(load):
    users = load(LOG, users="Members\nUser ID,Age,Zip Code\na,34,01234\nz,50,99999\n").users
    assert users.to_dicts() == [
        {"user_id": "a", "age": 34, "zip_code": "01234"},
        {"user_id": "b", "age": None, "zip_code": None},
    ]


@pytest.mark.parametrize("separator", ["\t", ",", ";"])
def test_a_mark_in_every_name_is_no_separator(load, separator):
    table = "user_id:token age:token joined:token\na 34 10:30\n".replace(" ", separator)
    assert load(LOG, users=table).users.row(0)[:2] == ("a", 34)


def test_a_thousands_mark_leaves_a_column_of_counts_numeric(load):
    catalog = load(LOG, items='id,stock\n1,"1,500"\n2,3\n3,0\n').catalog
    assert [catalog.item(item_id).stock for item_id in "123"] == [1500, 3, 0]


@pytest.mark.parametrize(
    ("column", "cell", "value"),
    [
        ("tags", "wool, winter", ["wool", "winter"]),
        ("Product Tags", r"cups\, mugs, gift", ["cups, mugs", "gift"]),
        ("cast", "A. Actor|B. Actor", ["A. Actor", "B. Actor"]),
        ("origin", "Porto, Portugal", "Porto, Portugal"),
        ("notes", "Wash cold, dry flat", "Wash cold, dry flat"),
        ("seo", "Wool Cap | Norda", "Wool Cap | Norda"),
        ("released", "45366", "2024-03-15"),
        ("sold", "45366", 45366),
        ("weight", "12 TON", "12 TON"),
    ],
)
def test_lists_are_told_from_text(load, column, cell, value):
    extra = load(LOG, items=f'id,{column}\n1,"{cell}"\n').catalog.item("1").model_extra
    assert list(extra.values()) == [value]


@pytest.mark.parametrize(
    ("cell", "text"),
    [
        ("<p class=a>W<b>arm</b>&nbsp;cap</p><script>x()</script><p>R&amp;D</p>", "Warm cap R&D"),
        ("Size <S> for a < b, AT&T &copy=1", "Size <S> for a < b, AT&T &copy=1"),
    ],
)
def test_html_becomes_plain_text(load_shop, cell, text):
    assert load_shop(LOG, items=f"id\tsummary\n1\t{cell}\n").catalog.item("1").description == text


@pytest.mark.parametrize(
    ("cell", "code"), [("1 299,00 CZK", "CZK"), ("NZD 1,299.00", "NZD"), ("₹1299", "INR")]
)
def test_any_currency_is_read_and_noted(load, cell, code):
    dataset = load(LOG, items=f"id\tprice\n1\t{cell}\n")
    assert (dataset.catalog.item("1").price, dataset.manifest.notes["currency"]) == (1299, code)


def test_a_variation_takes_what_it_lacks_from_its_parent(load):
    items = (
        'ID,SKU,Name,Categories,Parent\n1,cap,Cap,"Hats, Sale",\n2,red,Red cap,,cap\n3,,,,id:1\n'
    )
    catalog = load(LOG, items=items).catalog
    assert [catalog.item(item_id).title for item_id in "23"] == ["Red cap", "Cap"]
    assert catalog.item("2").categories == ["Hats", "Sale"]


def test_nested_products_and_their_variants(load):
    variants = [{"sku": "1", "price": "4.50"}, {"sku": "2", "price": "5"}]
    document = json.dumps({"products": [{"id": 3, "title": "Cap", "variants": variants}]})
    assert load(LOG, items=document).catalog.item("3").price == 4.5
    by_sku = load(LOG, items=document, columns={"item_id": ["variants.sku"]}).catalog
    assert (by_sku.item("2").title, by_sku.item("2").price) == ("Cap", 5)
