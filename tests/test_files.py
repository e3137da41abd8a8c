"""Files as people save them give the clean file's result, or an error that names the cause."""

import datetime
import gzip
import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pfnrt._runtime import Source
from tests.support.tables import assert_same, customers

X, y = customers(80)
TABLE = X.assign(churn=y)


def parse_number(cell, mark):
    return Source.of_objects([cell], "").parse(False, mark, 0)[0][0]


def parse_day_first(cell):
    return Source.of_objects([cell], "").parse(True, "", 1)[0][0]


def text(table=TABLE, **options):
    return table.to_csv(index=False, **options)


def spend(spell, **options):
    return text(TABLE.assign(spend=TABLE.spend.map(spell, na_action="ignore")), **options)


def german(value):
    return f"{value:,.2f}".translate(str.maketrans(",.", ".,"))


SPELLINGS = {
    "semicolons": text(sep=";"),
    "decimal commas": text(sep=";", decimal=","),
    "quoted decimal commas": text(decimal=","),
    "tabs": text(sep="\t"),
    "tabs and decimal commas": text(sep="\t", decimal=","),
    "pipes": text(sep="|"),
    "byte-order mark": "\ufeff" + text(),
    "CRLF": text(lineterminator="\r\n"),
    "CR": text(lineterminator="\r"),
    "all quoted": text(quoting=1),
    "title": "Customers, by plan\nExported today\n\n" + text(),
    "padded title": "Customers,,,,,\n,,,,,\n" + text(),
    "separator hint": "sep=;\n" + text(sep=";"),
    "blank lines": text().replace("\n", "\n\n,,\n", 9) + "\n  \n",
    "trailing delimiters": text().replace("\n", ",\n"),
    "spaces": text().replace(",", " , "),
    "repeated header": text(TABLE[:30]) + text(TABLE[30:]),
    "unnamed index": TABLE.to_csv(),
    "decomposed accents": unicodedata.normalize("NFD", text()),
    "upper-case header": text(TABLE.rename(columns=str.upper)),
    "joined with byte-order marks": f"\ufeff{text(TABLE[:30])}\ufeff{text(TABLE[30:])}",
    "unnamed last column": text(TABLE.assign(**{"": "note"})),
    "None": text(na_rep="None"),
    "NA": text(na_rep="NA"),
    "#N/A": text(na_rep="#N/A"),
    "question marks": text(na_rep="?"),
    "null": text(na_rep="null"),
    "upper-case truth": text().replace("True", "TRUE").replace("False", "FALSE"),
    "thousands": spend("{:,.2f}".format),
    "German thousands": spend(german, sep=";"),
    "currency": spend("${:,.2f}".format),
    "exponents": spend("{:.8E}".format),
    "day first": text(date_format="%d/%m/%Y"),
    "month first": text(date_format="%m/%d/%y"),
    "dotted dates": text(date_format="%d.%m.%Y %H:%M"),
    "month names": text(date_format="%b %d, %Y"),
    "year first": text(date_format="%Y/%m/%d"),
    "ISO times": text(date_format="%Y-%m-%dT%H:%M:%SZ"),
}
CONTENTS = {name: content.encode() for name, content in SPELLINGS.items()}
CONTENTS |= {"gzip": gzip.compress(text().encode()), "Parquet": TABLE.to_parquet()}


@pytest.fixture
def predict(run, tmp_path):
    def predict(train, test, *options):
        for name, content in (("train", train), ("test", test)):
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return run("predict", tmp_path / "train", tmp_path / "test", "--target", "churn", *options)

    return predict


@pytest.mark.parametrize("name", CONTENTS)
def test_every_spelling_gives_the_clean_result(predict, name):
    expected = predict(text(), text()).table()
    assert_same(predict(CONTENTS[name], text()).table().stays, expected.stays)
    assert_same(predict(text(), CONTENTS[name]).table().stays, expected.stays)


@pytest.mark.parametrize("name", ["CRLF", "gzip", "Parquet"])
def test_standard_input(predict, run, tmp_path, name):
    expected = predict(text(), text()).out
    piped = run("predict", tmp_path / "train", "-", "--target", "churn", stdin=CONTENTS[name])
    assert piped.out == expected


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_must_be_named(predict, encoding):
    content = text().encode(encoding)
    assert predict(content, content).fails_with("--encoding")
    assert predict(content, content, "--encoding", encoding).out == predict(text(), text()).out


def test_another_delimiter_can_be_named(predict):
    assert predict(*[text(sep="^")] * 2, "--delimiter", "^").out == predict(text(), text()).out


def test_dates_with_two_readings_need_an_option_or_the_training_files_order(predict):
    early = TABLE[(TABLE.joined.dt.day <= 12) & (TABLE.joined.dt.day != TABLE.joined.dt.month)]
    ambiguous, expected = text(early, date_format="%d/%m/%Y"), predict(text(), text(early)).out
    assert predict(text(), ambiguous).fails_with("'joined'", "two ways", "--date-order")
    assert predict(ambiguous, text()).fails_with("'joined'", "two ways", "--date-order")
    assert predict(text(), ambiguous, "--date-order", "dmy").out == expected
    assert predict(SPELLINGS["day first"], ambiguous).out == expected


def test_numbers_with_two_readings_need_an_option(predict):
    whole = TABLE.assign(spend=TABLE.spend.round())
    grouped = whole.spend.map(lambda value: german(value)[:-3], na_action="ignore")
    ambiguous = text(whole.assign(spend=grouped), sep=";")
    assert predict(ambiguous, ambiguous).fails_with("'spend'", "two ways", "--decimal")
    assert predict(ambiguous, ambiguous, "--decimal", ",").out == predict(*[text(whole)] * 2).out


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", ["is empty"]),
        (text(TABLE[:0]), ["no rows"]),
        (text() + "1,pro\n", ["line 82", "6 cells, and this 2"]),
        (text() + "1,pro,3,2021-01-01,True,stays,more\n", ["line 82", "6 cells, and this 7"]),
        (text() + '1,"pro,3,2021-01-01,True,stays\n', ["line 82", "quotes"]),
        (text() + "1O.5,pro,3,2021-01-01,True,stays\n", ["'spend'", "'1O.5'", "row 81"]),
        (text() + "1,pro,3,2021-13-45,True,stays\n", ["'joined'", "'2021-13-45'"]),
        (text().replace("visits", "plan"), ["more than one", "'plan'"]),
        (CONTENTS["gzip"][:-20], ["damaged gzip"]),
        (CONTENTS["Parquet"][:-20], ["damaged Parquet"]),
        (b"PK\x03\x04....", ["workbook"]),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_a_broken_file_is_named(predict, content, words):
    assert predict(content, text()).fails_with(*words)


def test_one_typo_cannot_change_the_meaning_of_other_dates(predict):
    early = text(TABLE[TABLE.joined.dt.day <= 12], date_format="%d/%m/%Y")
    typo = early + "1,pro,3,01/13/2021,True,stays\n"
    assert predict(SPELLINGS["day first"], typo).fails_with("two ways")
    assert predict(SPELLINGS["day first"], typo, "--date-order", "dmy").fails_with("01/13/2021")


def test_a_test_file_follows_the_training_files_decimal_mark(predict):
    train, header = SPELLINGS["quoted decimal commas"], text(TABLE[:0])
    three, two = (f'{header}"{value}",pro,3,,True,\n' for value in ("1,250", "1,25"))
    assert predict(train, three).table().equals(predict(train, two).table())


def test_one_odd_column_cannot_rescale_another(predict):
    content = text(TABLE.assign(spend=np.resize(["1.100", "2.107"], 80), sizes="1,4"))
    assert predict(content, content).fails_with("'spend'", "--decimal")


@pytest.mark.parametrize("levels", [("+", "-"), ("Gravel", "None"), ("1.2.11", "1.3.10")])
def test_categories_that_look_like_something_else(predict, levels):
    content = text(TABLE.assign(plan=np.where(y == "stays", *levels)))
    assert list(predict(content, content).table().prediction) == list(y)


def test_a_row_of_empty_cells_is_answered_but_not_learnt_from(predict):
    lines = text().splitlines(keepends=True)
    padded = "".join([*lines[:3], ",,,,,\n", *lines[3:], ",,,,,\n"])
    found, clean = predict(padded, padded), predict(text(), text()).table()
    assert "are skipped, such as line 4" in found.err
    assert len(found.table()) == 82
    assert_same(found.table().stays.drop([2, 81]), clean.stays)
    assert predict(text(), padded + "ask,pro,3,,True,\n").fails_with("'ask'", "line 84")


@pytest.mark.parametrize("gap", ["", '""', " "])
def test_a_missing_value_in_a_file_of_one_column_is_answered(predict, gap):
    train = text(TABLE[["spend", "churn"]])
    assert predict(train, f"spend\n1\n{gap}\n900\n").out == predict(train, "spend\n1\nNA\n900").out
    assert predict(train, f"spend\n1\n{gap}\nask\n").fails_with("'ask'", "line 4")


@pytest.mark.parametrize("units", ["$,,-,,,", "-,,-,,,", "EUR,(name),1/day,date,y/n,class"])
def test_a_row_of_units_is_not_taken_for_data(predict, units):
    content = text().replace("\n", f"\n{units}\n", 1)
    assert predict(text(), content).fails_with("line 2", "units")
    assert predict(content, text()).fails_with("line 2", "units")


def test_a_row_of_totals_is_not_taken_for_data(predict):
    for content in (text(), text(TABLE.loc[np.resize(TABLE.index, 400)])):
        assert predict(text(), content + "9000.5,Total,310,,,\n\n").fails_with("row of totals")
    a_plan = text() + "1,Total,3,,,\n2,Total,3,,,\n"
    assert len(predict(text(), a_plan).table()) == 82


@pytest.mark.parametrize("first", ["NA,,NA,,,", "-,pro,-,,True,stays", "-,,3,,,"])
def test_a_first_row_of_missing_values_is_no_row_of_units(predict, first):
    assert len(predict(text(), text().replace("\n", f"\n{first}\n", 1)).table()) == 81


def test_the_last_possible_date(predict):
    content = text() + "1,pro,3,9999-12-31 23:59:59.9999999,True,stays\n"
    assert len(predict(content, content).table()) == 81


def test_labels_that_differ_only_in_spelling_are_pointed_out(predict):
    assert "'stays' and 'STAYS' are" in predict(text() + "1,pro,3,,True,STAYS\n", text()).err


def test_categories_that_differ_only_in_spelling_are_pointed_out(predict):
    warned = predict(text() + "1,Pro.,3,,True,stays\n", text()).err
    assert "'pro' and 'Pro.' are taken as two categories of 'plan'" in warned
    assert "taken as two" not in predict(text() + "1,pro,3,,TRUE,stays\n", text()).err


@pytest.mark.parametrize("spelling", ["(1.5)", "1.5-", "\N{MINUS SIGN}1.5", "-$1.50", "-150%"])
def test_negative_numbers(spelling):
    assert parse_number(spelling, ".") == -1.5


@given(st.integers(-(10**12), 10**12))
def test_numbers_survive_every_style(cents):
    value = cents / 100
    assert parse_number(f"{value:,.2f}", ".") == parse_number(german(value), ",") == value
    assert parse_number(german(value).replace(".", "\xa0") + " €", ",") == value


@given(st.datetimes(), st.sampled_from(["%d/%m/%Y %H:%M:%S", "%A, %B %d, %Y %I:%M:%S %p"]))
def test_dates_survive_every_style(moment, style):
    moment = moment.replace(year=1900 + moment.year % 50 * 4 + 4, microsecond=0)
    seconds = moment.replace(tzinfo=datetime.UTC).timestamp()
    assert parse_day_first(moment.strftime(style)) == parse_day_first(moment.isoformat()) == seconds


@pytest.mark.parametrize(("plan", "padding"), [("pro", "," * 30), ('"pro\n"', ', ,"", ')])
def test_empty_cells_may_trail_a_late_row(predict, plan, padding):
    long = text(TABLE.loc[np.resize(TABLE.index, 400)]) + f"1,{plan},3,,True,stays"
    assert predict(text(), f"{long}{padding}\n").out == predict(text(), long).out != ""
    assert predict(text(), f"{long}{padding},x\n").fails_with("line 402", "6 cells")


def test_a_long_row_is_read_up_to_the_limit(predict):
    def with_note(size):
        return text(TABLE.assign(note=["x" * size] + [""] * 79))

    assert predict(text(), with_note(3_000_000)).out == predict(text(), text()).out
    assert predict(text(), with_note(17_000_000)).fails_with("line 2", "limit of 16,000,000")
