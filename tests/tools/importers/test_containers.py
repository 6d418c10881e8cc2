"""Rows inside JSON objects, workbooks, Parquet files and zips, and rows without ids."""

import zipfile

import openpyxl
import pytest

from evalledger.ledger.errors import InputError
from evalledger.tools.importers import Options
from evalledger.tools.importers.examine import examine
from support.checked import figures_of, warnings_of
from support.extras import optional

PASSES = [True, True, True, False]
ROWS = [{"id": f"t{at}", "passed": each} for at, each in enumerate(PASSES)]


@pytest.mark.parametrize(
    "content",
    [
        {"id": "run", "cases": ROWS, "failures": ROWS[3:]},
        {"cases": [row | {"checks": [{"passed": True}]} for row in ROWS]},
        {"tiny": {"results": ROWS}},
        {"tiny": {row["id"]: {"passed": row["passed"], "cost": 0.5} for row in ROWS}},
        {"scores": {row["id"]: int(row["passed"]) for row in ROWS}},
        {"columns": ["id", "passed"], "data": [list(row.values()) for row in ROWS]},
        {"id": list("abcd"), "passed": PASSES},
        {"passed": dict(enumerate(PASSES))},
        [{"idx": at, "correct": each} for at, each in enumerate(PASSES)],
        [{"question": f"Why {at}?", "correct": each} for at, each in enumerate(PASSES)],
        [{"reply": "no", "correct": each} for each in PASSES],
        "error,correct\n,1\n,1\n,1\n,0\n",
        "reply,correct\na,1\nb,1\nc,1\nd,0\nTotal,3\n",
    ],
)
def test_the_rows_are_found(check_files, content):
    checked = check_files({"r": content})
    assert (figures_of(checked)["mean"], warnings_of(checked)) == ((0.75, "not_stated"), "")


@pytest.mark.parametrize(
    ("beside", "title", "status"),
    [
        ({"n_passed": 3, "n_cases": 4}, "n_passed", "match"),
        ({"summary": {"passed": 4, "total": 4}}, "passed", "mismatch"),
        ({"summary": {"passed": 9, "total": 10}}, "passed", "incomplete"),
        ({"pass_rate": 75.0}, "pass_rate", "match"),
        ({"pass_rate": "80%"}, "pass_rate", "mismatch"),
        ({"pass_rate": 0.8}, "pass_rate", "mismatch"),
    ],
)
def test_a_figure_beside_the_records_is_checked(check_files, beside, title, status):
    assert figures_of(check_files({"r": {"cases": ROWS, **beside}}))[title][1] == status


def test_a_figure_that_may_be_of_another_column_is_only_a_warning(check_files):
    checked = check_files({"r": {"cases": ROWS, "success_rate": 1.0}})
    assert "success_rate" in warnings_of(checked) and "success_rate" not in figures_of(checked)


def test_lists_of_the_same_tasks_are_systems_and_others_are_asked_about(check_files):
    assert "mean (b)" in figures_of(check_files({"r": {"a": ROWS, "b": ROWS}}))
    halves = {"r": {"dev": ROWS[:2], "test": ROWS[2:]}}
    with pytest.raises(InputError, match="'dev', 'test' with --rows"):
        check_files(halves)
    assert figures_of(check_files(halves, rows="test"))["mean"][0] == 0.5


@pytest.mark.parametrize(
    "content",
    [
        {"model": "m", "accuracy": 0.7},
        {"law": {"accuracy": 0.7}, "art": {"accuracy": 0.2}},
        {"accuracy": 0.7, "failures": ROWS[3:]},
        "model,accuracy\na,0.7\nb,0.2\n",
        "subject,accuracy\nlaw,0.7\nart,0.2\n",
    ],
)
def test_a_summary_is_named_as_one(check_files, content):
    with pytest.raises(InputError, match="only a summary"):
        check_files({"r": content})


def test_a_workbook_is_read_from_the_sheet_that_has_tasks(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "r.xlsx"
    book.active.append(["About this workbook"])
    rows = [["Pilot"], [], ["Task ID", "Score"], [1, 0.5], [2, True], ["Mean", 0.75]]
    for row in rows:
        (book["A"] if "A" in book else book.create_sheet("A")).append(row)
    book.save(path)
    assert figures_of(examine(path, Options())) == {"mean": (0.75, "match")}
    book.copy_worksheet(book["A"])
    book.save(path)
    with pytest.raises(InputError, match="--rows"):
        examine(path, Options())
    assert examine(path, Options(rows="a")).format == "xlsx"


def test_parquet_is_read_unless_it_is_cut_short(tmp_path):
    pyarrow = optional("pyarrow.parquet")
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(ROWS), path := tmp_path / "r.parquet")
    assert figures_of(examine(path, Options()))["mean"] == (0.75, "not_stated")
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(InputError, match="damaged"):
        examine(path, Options())


def test_a_zip_is_a_folder_whose_next_version_supersedes_it(space):
    for score in (0, 1):
        with zipfile.ZipFile(space.folder / "r.zip", "w") as archive:
            archive.writestr("run/scores.csv", f"id,score\na,{score}\n")
            archive.writestr("__MACOSX/run/scores.csv", "\0")
        imported = space.ok("import", "r.zip")
        assert imported["metrics"][0]["recomputed"] == score
    assert imported["supersedes"]
    assert not space.ok("import", "r.zip")["new"]


def test_a_question_that_stands_for_an_id_stays_out_of_the_ledger(check_files):
    checked = check_files({"r": "question,score\nWhat is private?,1\n"})
    assert "private" not in checked.draft.parts[0].tasks[0]
