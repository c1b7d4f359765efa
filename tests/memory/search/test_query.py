import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memory.errors import Problem
from memory.search.excerpts import excerpt
from memory.search.query import Query, searchable


def marked(search, text):
    """The excerpt with its marks in brackets, or None if the text doesn't match."""
    query = Query(search)
    if not query.matches(searchable(text)):
        return None
    return "".join(f"[{text}]" if mark else text for text, mark in excerpt(query, text))


@pytest.mark.parametrize(
    ("search", "shown"),
    [
        ("refunds", "I was [Refunded], but one [refund] is late"),
        ("delivery", "Two [deliveries] came"),
        ("tried", "I [try] and keep [trying]"),
        ("using", "I [use] it"),
        ("subscr", "End my [subscription]"),
        ("late parcel", "The [parcel] is [late]"),
        ("the who", "Tickets for [The] [Who]"),
        ('"gift card"', "A [gift-card], not a gift or a card"),
        ("cafe", "Le [Café] and the [cafe\u0301]"),
        ("strasse", "Große [Straße] 4"),
        ("don't", "I [don’t] know"),
        ("tv", "My [TV], not the tvr"),
        ("病院", "明日は駅前の[病院]へ寄ります"),
        ("鍵", "合[鍵]をなくしました"),
        ("返品　送料", "[送料]は[返品]のときも無料ですか"),
        ("森田花子", "[森田　花子]と申します"),
        ("パスワード", "ｶﾞｲﾄﾞの[ﾊﾟｽﾜｰﾄﾞ]です"),
        ("ﾊﾞｯｸﾞ", "㈱山川の[バッグ]と[ハ\u3099ック\u3099]"),
        ("usb", "この[ＵＳＢ]ケーブル"),
        ("ＵＳＢケーブル", "この[usb ケーブル]"),
        ("株", "[㈱]山川"),
        ("qz-30871", "注文[ＱＺ－３０８７１]の件"),
        ("ＱＺー３０８７１", "Order #[QZ30871]."),
        ("#30871", "Order QZ[30871]"),
        ("0312340000", "Call [03-1234-0000]"),
        ("12,500", "It cost [12500] yen"),
        ("Mio@Example.org", "連絡先は[mio@example.org]です"),
        ("<mio+shop@example.org>", "Write to [mio+shop@example.org]."),
        ("@example.org", "Write to mio@[example.org]"),
        ("посылка", "Где моя [Посылка]?"),
        ("📦", "It came [📦]"),
        ("a.*b", "a and b, or [a.*b]"),
    ],
)
def test_a_match_is_marked_in_the_text_as_it_was_written(search, shown):
    assert marked(search, re.sub(r"[][]", "", shown)) == shown


@pytest.mark.parametrize(
    ("search", "text"),
    [
        ("late parcel", "The parcel came"),
        ("late", "A chocolate plate"),
        ("tried", "A long trip"),
        ('"gift card"', "A card as a gift"),
        ('"refund"', "It was refunded"),
        ("病院", "病気で入院しました"),
        ("京都", "東京、都内です"),
        ("ハス", "ﾊﾞｽで行きます"),
        ("30871", "Order 130871"),
        ('"30871"', "Order 308712"),
        ("12", "Room 120"),
        ("2.5", "25 metres"),
        ("mio@example.org", "tomio@example.org, a.mio@example.org or mio@example.org.uk"),
        ("?!", "What?!"),
        ("eing", "Nothing, at all"),
        ("📦-" * 40 + "x", "📦" * 300),
    ],
)
def test_what_only_resembles_the_search_doesnt_match(search, text):
    assert marked(search, text) is None


def test_a_long_message_is_cut_to_what_is_around_each_term():
    text = "word " * 20_000 + "walnut " + "ﾃﾞｰﾀ " * 10_000 + "shelf " + "word " * 100
    shown = marked("shelf walnut", text)
    assert re.fullmatch(r"… (word )+\[walnut\]( ﾃﾞｰﾀ)+ … (ﾃﾞｰﾀ )+\[shelf\]( word)+ …", shown)
    assert len(shown) < 400


@settings(derandomize=True, max_examples=150, deadline=None)
@given(*[st.text("aßÉe\u0301ﬁİｶﾞﾊﾟカ\u3099㈱½한病 \n.１", max_size=20)] * 2)
def test_a_mark_lands_on_its_word_whatever_stands_around_it(before, after):
    assert marked("ギフト", f"{before}ｷﾞﾌﾄ。{after}") == f"{before}[ｷﾞﾌﾄ]。{after}"


@pytest.mark.parametrize(
    ("search", "cause"),
    [("x" * 255, "limit is 254"), (" ".join("abcdefghijklm"), "12 words"), ("a\0", "NUL")],
)
def test_a_search_past_a_limit_is_refused_with_the_cause(search, cause):
    with pytest.raises(Problem, match=cause):
        Query(search)


def test_a_searchs_words_dont_stay_in_the_regex_cache():
    re.compile("periwinkle")
    Query("samphire samphire@example.org")
    assert ("periwinkle" in repr(re._cache), "samphir" in repr(re._cache)) == (True, False)
