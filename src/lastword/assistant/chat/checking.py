"""Checks a reader's next state against the catalog, and makes the constraints of it."""

import re

import numpy as np

from lastword.assistant.chat.categories import VOTERS, categories_for
from lastword.assistant.chat.next_state import NextState
from lastword.assistant.chat.shop import Shop
from lastword.assistant.chat.state import WISH_CHARACTERS, Constraints, Dialogue, joined
from lastword.assistant.chat.tagger.tags import TOKEN
from lastword.assistant.words import folded, telling_stems
from lastword.core.arrays import NO_ROWS
from lastword.data.allowed import Allowed
from lastword.data.catalog import Catalog
from lastword.data.filters import Range
from lastword.search.terms import words_of

_CENT = 0.01
_SENTENCE_END = re.compile(r"[.!?](?:\s|$)")
_OWN_BRAND = 1.15
"""A wanted brand's items say most of what is meant, as in `roku stick`."""


def checked(shop: Shop, before: Dialogue, state: NextState, message: str) -> Dialogue:
    """Its brands, categories and items are the catalog's own, and its price range is ordered."""
    catalog, old = shop.catalog, before.constraints
    dialogue = before.model_copy(deep=True)
    if state.intent == "restart":
        dialogue, old = Dialogue(user_id=before.user_id), Constraints()
    wanted, meant = dialogue.constraints, before.meant(state.item)
    wanted.brand, unknown = _brands(shop, before, message, state.brands, old.brand)
    wanted.not_brand, strange = _brands(shop, before, message, state.not_brands, old.not_brand)
    if both := set(wanted.brand) & set(wanted.not_brand):  # the newest word holds
        wanted.brand = [name for name in wanted.brand if name not in both & set(old.brand)]
        wanted.not_brand = [name for name in wanted.not_brand if name not in wanted.brand]
    words = [word[:100] for word in (*state.without, *strange)]
    wanted.without = joined([], [w for w in words if w in old.without or _is_used(shop, w)])
    typed = set(words_of(message))
    said = {n: " ".join(w for w in words_of(n) if w in typed) for n in wanted.brand}
    plain = [n for n in said if n not in old.brand and _is_a_word(shop, n, said[n], state.product)]
    wanted.brand = [name for name in wanted.brand if name not in plain]
    unknown += dict.fromkeys(said[name] for name in plain)
    wanted.wanted = " ".join([*unknown, state.product]).strip()[:WISH_CHARACTERS]
    wanted.price, wanted.sort = _price(catalog, before, state), state.sort

    liked, refused = _titled(shop, state.liked), _titled(shop, state.disliked)
    if state.intent == "similar" and not liked and meant in catalog:
        liked, dialogue.focus = [meant], meant
    by_taste = bool(liked) and _goes_by_taste(catalog, liked, state, message)
    refused += [meant] if state.then == "not-that-item" and meant else []
    if state.then == "not-these":
        refused += [item for item in before.shown if item not in liked]
    wanted.refused = joined(wanted.refused, refused)
    liked = joined([] if state.intent == "search" else wanted.liked, liked)
    wanted.liked = [item for item in liked if item not in wanted.refused]
    if by_taste and wanted.liked and state.intent != "search":
        dialogue.source, wanted.wanted, wanted.category = "recommend", "", []
    elif state.intent == "similar" and liked:
        dialogue.source = "similar"
        if category := catalog.item(liked[-1]).category:
            wanted.category = wanted.category if category in wanted.category else [category]
    elif state.intent == "recommend" and not wanted.wanted:
        dialogue.source, wanted.category = "recommend", []
    elif wanted.wanted and (state.intent in ("search", "recommend") or not old.wanted):
        dialogue.source, wanted.category = "search", _categories(shop, wanted)
    elif wanted.category and wanted.wanted and set(wanted.brand) - set(old.brand):
        # A brand's own may be filed elsewhere.
        wanted.category = list(dict.fromkeys([*wanted.category, *_categories(shop, wanted)]))
    return dialogue


def _brands(
    shop: Shop, before: Dialogue, message: str, names: list[str], old: list[str]
) -> tuple[list[str], list[str]]:
    """The catalog's spellings, and the names that are no brand of it. Only what the talk has
    named or shown counts, as an LLM may copy a brand from its examples."""
    words, text = shop.search.words, folded(message)
    tokens = TOKEN.findall(text)
    named = [" ".join(tokens[span]) for span in shop.brands.spans(tokens, words)]
    named += [shop.catalog.item(item).brand or "" for item in before.shown if item in shop.catalog]
    named += before.constraints.brand + before.constraints.not_brand
    possible = {value for name in named for value in shop.brands.spellings(name, words)}
    known, unknown = list[str](), list[str]()
    for name in names:
        values = [name] if name in old else shop.brands.spellings(name, words)
        is_said = folded(name) in text
        known += [value for value in values if is_said or value in possible or value in old]
        unknown += [name] if is_said and not values else []
    return joined([], known), unknown


def _is_a_word(shop: Shop, brand: str, name: str, product: str) -> bool:
    """As in `dual monitor arm` or `beats earpads`: it makes none, and others use its name."""
    own = shop.catalog.matching({"brand": [brand]})
    if not product or (~own[shop.search.words.rows_with(name)]).sum() <= own.sum():
        return False
    return not own[shop.search.find(f"{name} {product}", VOTERS // 4)].any()


def _goes_by_taste(catalog: Catalog, liked: list[str], state: NextState, message: str) -> bool:
    """A film's name doesn't say what it is like, but what people took with it does. The wish still
    counts if the title has it, as in `mugs like Red Mug`, or it follows, as in `but waterproof`."""
    items = [catalog.item(item_id) for item_id in liked]
    if any(item.category or item.brand or item.price or item.description for item in items):
        return False
    after = folded(message).rpartition(folded(state.liked[-1]))[2] if state.liked else message
    clause = _SENTENCE_END.split(after)[0]
    described = telling_stems(" ".join([clause, *(item.title or "" for item in items)]))
    return set(telling_stems(state.product)).isdisjoint(described)


def _is_used(shop: Shop, word: str) -> bool:
    return len(shop.search.words.rows_with(word)) > 0


def _titled(shop: Shop, titles: list[str]) -> list[str]:
    return [item for title in titles for item in shop.catalog.ids_of(shop.titled(title)[:1])]


def _price(catalog: Catalog, before: Dialogue, state: NextState) -> Range | None:
    old, low, high = before.constraints.price or Range(), state.min_price, state.max_price
    if state.then in ("cheaper", "dearer") and (low, high) == (old.min, old.max):
        one = state.item is not None or state.intent == "similar" or before.focus
        compared = [before.meant(state.item)] if one else before.shown
        prices = [catalog.item(item).price for item in compared if item in catalog]
        if known := [price for price in prices if price is not None]:
            low = max(known) + _CENT if state.then == "dearer" else low
            high = min(known) - _CENT if state.then == "cheaper" else high
    if low is not None and high is not None and low > high:  # the newest word holds
        low, high = (
            (None, high) if low == old.min else (low, None) if high == old.max else (high, low)
        )
    bounds = {"min": low or None, "max": high}
    said = {side: round(bound, 2) for side, bound in bounds.items() if bound is not None}
    return Range(**said) if said else None


def _categories(shop: Shop, wanted: Constraints) -> list[str]:
    catalog, wish = shop.catalog, wanted.wanted
    searched = shop.search.search(" ".join([*wanted.brand[:1], wish]), catalog)
    voters = searched.matches(Allowed(catalog.visible, NO_ROWS), VOTERS)
    named = shop.titled(wish)
    named = named if len(named) else voters[searched.words.named[voters] > 0]
    if len(named):
        return joined([], [name for row in named[:5] if (name := catalog.field("category", row))])
    scores = searched.relevance(voters)
    if wanted.brand and (own := catalog.matching({"brand": [*wanted.brand]})[voters]).any():
        scores = scores * np.where(own, _OWN_BRAND, 1).astype(np.float32)
    return categories_for(catalog, searched.words.text, voters, scores) if len(voters) else []
