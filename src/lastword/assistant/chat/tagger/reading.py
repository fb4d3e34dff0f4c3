"""Makes the next state of a message's tagged words."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from itertools import groupby, pairwise, takewhile

from lastword.assistant.chat.next_state import Intent, NextState
from lastword.assistant.chat.shop import Shop
from lastword.assistant.chat.state import Constraints, Dialogue
from lastword.assistant.chat.tagger.patterns import mend_bounds, mend_features
from lastword.assistant.chat.tagger.tags import TITLE, TOKEN, Word
from lastword.assistant.words import NEGATIONS, ORDINALS, folded, telling_stems

Tag = Callable[[Sequence[Word]], None]

_MOST_WORDS = 160
_AROUND = 0.25
_ASIDES: tuple[Intent, ...] = ("service", "bought", "goodbye")
_OF_BRANDS = ("WANT", "AVOID", "LIFT")
_BEFORE_MONEY = {"under", "below", "over", "above", "max", "than", "$", "£", "€"}


def read_tagged(tag: Tag, shop: Shop, dialogue: Dialogue, message: str) -> NextState:
    text = folded(message)
    words = _words(shop, text)
    names = _marked_brands(shop, words)
    if words:
        tag(words)
        mend_bounds(text, words)
        mend_features(text, words)
        _mend_names(shop, names)
        _mend_makers(shop, words)
    for first, second in pairwise(words):  # the words of one name have one role
        if first.is_brand and second.is_brand and second.role == "NONE":
            second.role = first.role
    if _is_a_bare_name(shop, text, words):
        for word in words:
            word.role = "PRODUCT" if telling_stems(word.text) else "NONE"
    counts = Counter(word.act for word in words)
    acts = {act for act, count in counts.items() if count >= min(2, len(words) / 2)}
    if any(word.role == "POINT" for word in words):  # it needs the list that a restart would drop
        acts.discard("restart")
    state = NextState.unchanged(Constraints() if "restart" in acts else dialogue.constraints)
    for aside in _ASIDES:
        if counts[aside] > counts["none"] / 2 and counts[aside] == max(counts[a] for a in _ASIDES):
            return NextState.unchanged(dialogue.constraints).model_copy(update={"intent": aside})
    said: dict[str, list[str]] = defaultdict(list)
    for role, run in groupby(words, lambda word: word.role):
        own = list(run)
        said[role].append(text[own[0].span[0] : own[-1].span[1]])
    state.item = next((_place(text, len(dialogue.shown)) for text in said["POINT"]), None)
    _read_product(state, dialogue, said, acts, _wish(text, words))
    _read_brands(state, shop, dialogue, said, acts)
    _read_price(state, shop, said, acts)
    state.without = [*state.without, *said["WITHOUT"]]
    state.liked, state.disliked = said["LIKED"], said["REFUSED"]
    if state.intent == "search" and state.liked and "similar" in acts:
        state.intent = "similar"
    if refused := next(filter(None, (_place(t, len(dialogue.shown)) for t in said["REFUSED"])), 0):
        state.item, state.then = refused, "not-that-item"
    if "others" in acts:
        state.then = "not-these"
    state.then = "cheaper" if "cheaper" in acts else "dearer" if "dearer" in acts else state.then
    if {"cheapest", "dearest"} & acts:
        state.sort = "cheapest" if counts["cheapest"] >= counts["dearest"] else "dearest"
    return state


def tag_plainly(words: Sequence[Word]) -> None:
    """For when no model answers: all is a search, but for a brand, a budget and `cheapest`."""
    for place, word in enumerate(words):
        before = [other.text for other in words[max(place - 2, 0) : place]]
        if word.is_brand:
            word.role = "AVOID" if {*before} & (NEGATIONS | {"but", "except"}) else "WANT"
        elif word.text[0].isdigit() and {*before} & _BEFORE_MONEY:
            word.role = "MAX"
        elif word.text == TITLE or telling_stems(word.text):
            word.role = "PRODUCT"
        if any(other.text == "cheapest" for other in words):
            word.act = "cheapest"


def _words(shop: Shop, text: str) -> list[Word]:
    found = list(TOKEN.finditer(text.replace(TITLE, " ")))[:_MOST_WORDS]
    words = [Word(token[0], span=token.span()) for token in found]
    for span in reversed(list(shop.title_spans([word.text for word in words]))):
        words[span] = [Word(TITLE, span=(words[span][0].span[0], words[span][-1].span[1]))]
    return words


def _marked_brands(shop: Shop, words: Sequence[Word]) -> list[Sequence[Word]]:
    """The words of each brand's name, which it marks for the tagger."""
    spans = shop.brands.spans([word.text for word in words], shop.search.words)
    names = [words[span] for span in spans]
    for name in names:
        for word in name:
            word.is_brand = True
    return names


def _mend_names(shop: Shop, names: Sequence[Sequence[Word]]) -> None:
    """A brand is meant whole, even if a word of its name is a product's, as in `Acme Mount`."""
    for name in names:
        role = next((word.role for word in name if word.role in _OF_BRANDS), None)
        if role and len(name) > 1 and shop.is_a_brands_own(" ".join(word.text for word in name)):
            for word in name:
                word.role = role


def _mend_makers(shop: Shop, words: Sequence[Word]) -> None:
    """Only the catalog knows whether a name that opens a product's is a brand or a plain word."""
    for tells, run in groupby(words, lambda word: word.role in ("PRODUCT", "FEATURE")):
        own = list(run)
        name = list(takewhile(lambda word: word.is_brand, own))
        said = " ".join(word.text for word in name)
        is_before_a_product = any(word.role == "PRODUCT" for word in own[len(name) :])
        if tells and name and is_before_a_product and shop.is_a_brands_own(said):
            for word in name:
                word.role = "WANT"


def _is_a_bare_name(shop: Shop, text: str, words: Sequence[Word]) -> bool:
    """A word or two that the tagger made nothing of, but that the catalog has."""
    if not 0 < len(words) <= 2 or any((w.role, w.act) != ("NONE", "none") for w in words):
        return False
    name = " ".join(word for word in telling_stems(text) if len(word) > 3)
    return bool(shop.search.words.match(name).complete.any())


def _wish(text: str, words: Sequence[Word]) -> str:
    pieces = []
    for tells, run in groupby(words, lambda word: word.role in ("PRODUCT", "FEATURE")):
        own = list(run)
        pieces += [text[own[0].span[0] : own[-1].span[1]]] if tells else []
    return " ".join(pieces)


def _read_product(
    state: NextState, dialogue: Dialogue, said: dict[str, list[str]], acts: set[str], wish: str
) -> None:
    listing = bool(dialogue.shown) and "restart" not in acts
    if listing and "lookup" in acts:
        state.intent, state.product = "lookup", wish
    elif said["PRODUCT"] or (wish and not state.product):
        same = set(telling_stems(" ".join(said["PRODUCT"]))) <= set(telling_stems(state.product))
        if same and state.product and not said["FEATURE"] and acts != {"none"}:
            return  # as in `the cheapest tent`, after `a dome tent`
        if state.product and not same:  # they were said of another kind of product
            state.brands, state.without, state.sort = [], [], "match"
        state.intent, state.product = "search", wish
    elif "similar" in acts and (listing or said["LIKED"]):
        state.intent = "similar"
    elif "recommend" in acts or said["LIKED"]:
        state.intent, state.product = "recommend", ""
    elif "restart" in acts:
        state.intent = "restart"
    if wish and state.intent in ("refine", "similar"):
        state.product = f"{wish}, {state.product}"


def _read_brands(
    state: NextState, shop: Shop, dialogue: Dialogue, said: dict[str, list[str]], acts: set[str]
) -> None:
    def spelled(role: str) -> list[str]:
        found, words = list[str](), shop.search.words
        for name in said[role]:
            tokens = TOKEN.findall(name)  # two brands may stand side by side
            names = [" ".join(tokens[span]) for span in shop.brands.spans(tokens, words)]
            found += [value for own in names for value in shop.brands.spellings(own, words)]
            found += [] if names else [name]
        return found

    wanted, avoided, lifted = spelled("WANT"), spelled("AVOID"), spelled("LIFT")
    meant = dialogue.meant(state.item)
    brand = [name] if meant in shop.catalog and (name := shop.catalog.item(meant).brand) else []
    if "any_brand" in acts and not lifted:
        # With no brand wanted, only refusals are left to lift.
        state.not_brands = state.not_brands if state.brands or avoided else []
        state.brands = []
    elif "not_that_brand" in acts and not avoided:
        avoided = state.brands or brand
    elif "same_brand" in acts and not wanted:
        wanted = brand
    if wanted:
        state.brands = [*(state.brands if "also" in acts else []), *wanted]
    state.brands = [name for name in state.brands if name not in avoided + lifted]
    state.not_brands = [name for name in state.not_brands if name not in wanted + lifted] + avoided


def _read_price(state: NextState, shop: Shop, said: dict[str, list[str]], acts: set[str]) -> None:
    if "any_price" in acts:
        state.min_price = state.max_price = None
    for role in ("AROUND", "MIN", "MAX"):
        marked_last = sorted(said[role], key=lambda text: not text.isdigit())
        for amount in filter(None, map(shop.money.read, marked_last)):
            if role != "MAX":
                state.min_price = amount * (1 - _AROUND * (role == "AROUND"))
            if role != "MIN":
                state.max_price = amount * (1 + _AROUND * (role == "AROUND"))


def _place(text: str, shown: int) -> int | None:
    named = {word: place for place, word in enumerate(ORDINALS, 1)} | {"top": 1, "last": shown}
    digits = text.rstrip("stndrh")
    return int(digits) if digits.isdecimal() and len(digits) < 3 else named.get(text)
