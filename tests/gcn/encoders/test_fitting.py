import subprocess
import sys
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from gcn import InputError
from gcn.encoders import Encoders
from gcn.encoders.fitting import Choices, fit


def fitted(values, name="x", **choices):
    return fit(pa.table({name: values}), Choices(**choices))[0]


def encoded(values, encoders=None, **choices):
    features = (encoders or fitted(values, **choices)).encode(pa.table({"x": values}))
    return features if isinstance(features, np.ndarray) else features.toarray()


@pytest.mark.parametrize(
    ("kind", "typed", "written"),
    [
        ("number", [1234.5, -2, None], ["1234.5", "-2", "n/a"]),
        ("number", [1234.5, -2, None], ["1.234,5", "−2", "#DIV/0!"]),
        ("number", [Decimal("1234.5"), Decimal(-2), None], ["€ 1 234.50", "(2)", ""]),
        ("number", [0.125, 0.5, 1], ["12.5%", "50 %", "100%"]),
        ("boolean", [True, False, None], ["Yes", "no", ""]),
        ("boolean", [1, 0, 0], ["1", "0", "0"]),
        ("date", [date(2024, 2, 1), date(2023, 12, 31), None], ["2024-02-01", "2023-12-31", "NaT"]),
        ("date", [date(2024, 2, 1), date(2023, 12, 31)], ["01/02/2024", "31/12/2023"]),
        ("date", [date(2024, 2, 1), date(2023, 12, 31)], ["Feb 1, 2024", "12/31/23"]),
        ("date", [datetime(2024, 2, 1, 9), datetime(2024, 2, 1)], ["2024-02-01T10:00+01:00", "1.2.2024"]),
        ("category", ["1", "2", "1", "4+"], [" 1", "2 ", "1", "4+"]),
        ("vector", [[1, 2.5], None, [3, 4], [0, 1]], ["[1, 2.5]", "", "[3,4]", "{0,1}"]),
        ("vector", [[1, 2.5], [3, 4]], ["[1.  2.5]", "[3. 4.]"]),
        ("tags", [[5, 7], [7], []], ["[5, 7]", "[7]", "[]"]),
        ("tags", [["a b", "c"], ["c"]], ["['a b', 'c']", '["c"]']),
    ],
)
def test_text_and_typed_columns_give_the_same_features(kind, typed, written):
    encoders = fitted(typed)
    assert encoders.kinds == fitted(written).kinds == {"x": kind}
    assert Encoders.from_json(encoders.to_json()) == encoders
    expected = encoded(typed)
    assert np.isfinite(expected).all()
    assert expected.any()
    np.testing.assert_allclose(encoded(written), expected, atol=1e-6)
    np.testing.assert_allclose(encoded(written, encoders), expected, atol=1e-6)
    assert np.isfinite(encoded([None], encoders)).all()


def test_numbers_are_standardised_with_a_flag_for_empty_cells():
    assert encoded([1, 3, None, np.inf]).tolist() == [[-1, 0], [1, 0], [0, 1], [0, 1]]
    assert encoded([5, 5, None]).tolist() == [[0, 0], [0, 0], [0, 1]]
    assert encoded([5, 5, 5]).shape == (3, 0)
    assert np.isfinite(encoded([1e300, -1e300, 1.0])).all()


def test_a_heavy_tail_does_not_squash_the_other_values():
    assert np.ptp(encoded([*range(1, 100), 1e9])[:99]) > 1


def test_mostly_zero_counts_stay_sparse():
    assert fitted([0, 0, 0, 4, 2]).sparse
    assert encoded([0, 0, 0, 4, 2]).ravel().tolist() == [0, 0, 0, 1, 0.5]


def test_an_unseen_category_gives_zeros():
    assert encoded(["q", "new", None], fitted(["p", "q", "p"])).tolist() == [[0, 1], [0, 0], [0, 0]]


@pytest.mark.parametrize(
    ("clean", "spelt"),
    [
        (["Paris", "New York", "Paris"], ["PARIS", " new\xa0 york", "paris"]),
        (["Gießen", "Zürich", "Gießen"], ["GIESSEN", "ZU\u0308RICH", "Gießen"]),
        ([["Maps", "Old prints"], ["Maps"]], [["MAPS", "old  prints "], ["maps"]]),
        (["1", "2", "1", "4+", "4+"], ["1.0", "2,0", "1", "4+", "4+"]),
    ],
)
def test_a_category_is_the_same_however_it_is_spelt(clean, spelt):
    assert fitted(spelt) == fitted(clean)
    assert encoded(spelt, fitted(clean)).tolist() == encoded(clean).tolist()


def test_a_code_that_lost_its_leading_zeros_is_found_unless_that_is_ambiguous():
    codes = fitted(["007", "02134", "07", "01", "1"] * 2)
    assert encoded([2134, 1], codes).tolist() == encoded(["02134", "1"], codes).tolist()
    assert encoded(["1"], codes).tolist() != encoded(["01"], codes).tolist()
    assert not encoded(["7"], codes).any()


@pytest.mark.parametrize(
    "serials", [["45206", "45206.75", ""], ["2023-10-07", "45206,75", "NA"], [45206, 45206.75, None]]
)
def test_a_spreadsheets_day_numbers_are_dates_in_a_column_of_dates(serials):
    dates = [datetime(2023, 10, 7), datetime(2023, 10, 7, 18), None]
    assert encoded(serials, fitted(dates)).tolist() == encoded(dates).tolist()


def test_text_is_scikit_learns_tf_idf():
    texts = ["the cat, the hat", "The dog and the cat", "a dog and a hat", "cats and 中国", "国 only"]
    reference = TfidfVectorizer(min_df=2, sublinear_tf=True, token_pattern="[a-z]+|[中国]").fit_transform(
        texts
    )
    ours = encoded(texts)
    np.testing.assert_allclose(ours @ ours.T, (reference @ reference.T).toarray(), atol=1e-5)


@pytest.mark.parametrize(
    ("name", "values", "kind"),
    [
        ("account_id", [905, 17, 4410], None),
        ("email", ["a@x.org", "b@x.org", "c@y.org"], None),
        ("row", list(range(200)), None),
        ("age", [31, 17, 64], "number"),
        ("paid", [905, 17, 4410], "number"),
        ("store_id", [905, 17, 905], "category"),
        ("area", ["02134", "10001", "02134"], "category"),
        ("nested", [{"a": 1}, {"a": 2}], None),
    ],
)
def test_identifiers_are_left_out_and_codes_are_categories(name, values, kind):
    encoders, notes = fit(pa.table({name: values}), Choices())
    assert encoders.kinds.get(name) == kind
    assert repr(name) in notes[0]
    assert notes[0].startswith("Left out") == (kind is None)


def test_the_user_overrules_the_guess():
    assert fitted([905, 17, 4410], "account_id", chosen=True).kinds == {"account_id": "number"}
    assert fitted([1, 2, 3], categorical=["x"]).kinds == {"x": "category"}
    dates = ["01/02/2024", "03/04/2024"]
    assert fitted(dates, day_first=True) != fitted(dates, day_first=False)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["1.5", "2.5", "about 3"], "'about 3' is not"),
        (["01/02/2024", "03/04/2024"], "--day-first"),
        (["13/02/2024", "03/14/2024"], "day first and others the month"),
        (["1,234", "17"], "--decimal"),
        ([[0.5, 1], [0.5]], "lengths from 1 to 2"),
    ],
)
def test_an_unclear_column_is_refused(values, message):
    with pytest.raises(InputError, match=f"In column 'x'.*{message}"):
        fitted(values, decimal=None)


@pytest.mark.parametrize(
    ("training", "later", "message"),
    [
        ([1, 2], ["many"], "'many' is not a number"),
        ([[1, 2], [3, 5]], [[1]], "1 numbers, where 2"),
        (["2024-01-05", "2023-03-20"], [2024], "'2024' is not a date"),
        (["2024-01-05", "2023-03-20"], ["01/02/2024"], "as YYYY-MM-DD"),
        ([45206, 45300], [datetime(2024, 1, 1)], "dates, where numbers"),
    ],
)
def test_a_bad_value_at_prediction_is_named(training, later, message):
    with pytest.raises(InputError, match=message):
        encoded(later, fitted(training))


def test_applying_encoders_imports_little():
    heavy = {"torch", "sklearn", "numba", "duckdb", "fsspec"}
    script = f"import sys, gcn.encoders; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
