"""A schema in words."""

from pfnrt.tables.schema import Column, Derivation, Kind, Schema

SHOWN_CATEGORIES = 5
ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
DERIVED = {
    Derivation.PRESENCE: "whether it is filled",
    Derivation.HOUR: "its hour",
    Derivation.WEEKDAY: "its weekday",
    Derivation.SEASON: "its season",
    Derivation.DAY_OF_MONTH: "its day of the month",
    Derivation.MONTH_END: "how near the month's end is",
    Derivation.DAY_OF_YEAR: "its day of the year",
}


def _kind(column: Column) -> str:
    if column.kind == Kind.NUMBER:
        return "a number, with a decimal comma" if column.decimal_mark == "," else "a number"
    if column.kind == Kind.DATE:
        return f"a date, {ORDERS[column.date_order]}" if column.date_order else "a date"
    if column.kind == Kind.TEXT:
        return f"free text, by {len(column.categories)} words"
    shown = column.categories[:SHOWN_CATEGORIES]
    more = ", ..." if len(column.categories) > len(shown) else ""
    return f"one of {len(column.categories)} categories: {', '.join(shown)}{more}"


def how_read(schema: Schema) -> list[str]:
    """For each column, how it is read, or why it is left out."""
    used = set(schema.used)
    extras: list[dict[str, None]] = [{} for _ in schema.columns]
    for slot in schema.derived:
        if slot.kind in DERIVED:
            extras[slot.column][DERIVED[slot.kind]] = None

    def describe(j: int, column: Column) -> str:
        if j not in used:
            return f"left out: {column.reason or 'the model does not read it'}"
        if column.kind == Kind.CATEGORY and len(column.categories) == 1:
            return f"a tick box: {column.categories[0]}, or empty"
        return _kind(column) + (f"; also {', '.join(extras[j])}" if extras[j] else "")

    return [describe(j, column) for j, column in enumerate(schema.columns)]
