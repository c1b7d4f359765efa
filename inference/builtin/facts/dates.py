"""Relative dates, pinned to the day that they were said."""

import re
from datetime import date, timedelta
from typing import Any

from inference.gist import rule
from inference.language import language_of, rules
from inference.words import fold

_SATURDAY = 5


def with_dates(text: str, said_on: date) -> str:
    """Follow each "yesterday" or "two years ago" with the date that it meant."""
    language = language_of(text)
    table = rules(language)["facts"]["dates"]
    seen: set[str] = set()

    def dated(found: re.Match[str]) -> str:
        if found[0] in seen:
            return found[0]
        seen.add(found[0])
        phrase, parts = next(
            (phrase, parts)
            for phrase in table["phrases"]
            if (parts := rule(language, phrase[0]).fullmatch(found[0]))
        )
        _, unit, step = phrase
        named = {name: fold(part) for name, part in parts.groupdict().items() if part}
        unit = unit or table["units"][named["unit"]]
        if count := named.get("count"):
            step *= int(count) if count.isdecimal() else table["counts"][count]
        try:
            day = _shifted(said_on, unit, step, _weekday(table, named.get("weekday")))
        except (OverflowError, ValueError):  # Beyond the calendar.
            return found[0]
        month = table["months"].split()[day.month - 1]
        return found[0] + str(table["formats"][unit]).format(d=day.day, m=month, y=day.year)

    unnamed = (re.sub(r"\?P<\w+>", "?:", phrase[0]) for phrase in table["phrases"])
    return rule(language, f"<date_edge>(?:{'|'.join(unnamed)})<date_edge>").sub(dated, text)


def _weekday(table: dict[str, Any], name: str | None) -> int:
    names: list[str] = table["weekdays"].split()
    return names.index(name) if name else _SATURDAY


def _shifted(day: date, unit: str, step: int, weekday: int) -> date:
    monday = day - timedelta(day.weekday())
    match unit:
        case "day":
            return day + timedelta(step)
        case "week":
            return monday + timedelta(weeks=step)
        case "weekend" | "day_of_week":
            return monday + timedelta(weekday, weeks=step)
        case "nearest_weekday":
            return day + timedelta(step * ((step * (weekday - day.weekday())) % 7 or 7))
        case "month":
            year, month = divmod(12 * day.year + day.month - 1 + step, 12)
            return date(year, month + 1, 1)
        case _:
            return date(day.year + step, 1, 1)
