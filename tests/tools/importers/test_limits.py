"""Each limit refuses what is past it, and lets honest files through."""

import gzip
import json
import zipfile

import pytest

from evalledger.ledger.errors import InputError
from evalledger.tools.importers import Options, limits
from evalledger.tools.importers.examine import examine
from evalledger.tools.operations.tomlfile import read_toml

ROW = b'{"task_id": 1, "score": 1}\n'


@pytest.mark.parametrize(
    ("start", "filler", "count", "cause"),
    [
        (b"[", b"{},", 6_000_001, "12,000,000 commas"),
        (b"task_id,score\n", b"\n", 4_000_001, "4,000,000 lines"),
        (ROW * 2, b"\r", 4_000_001, "4,000,000 lines"),
        (b"task_id,score\n1,1", b",", 20_000, "16,384 columns"),
        (b'task_id,score\n"1",1', b",", 20_000, "16,384 columns"),
        (b"task_id,a,b,c\n", b"1,1,0,1\n", 3_400_000, "10,000,000 scores"),
    ],
)
def test_a_small_gzip_of_too_much_is_refused(tmp_path, start, filler, count, cause):
    (tmp_path / "r.gz").write_bytes(gzip.compress(start + filler * count, 1))
    with pytest.raises(InputError, match=cause):
        examine(tmp_path / "r.gz", Options())


def test_a_document_is_limited_and_lines_of_the_same_size_are_not(check_files, monkeypatch):
    monkeypatch.setattr(limits, "MAX_DOCUMENT", 100)
    rows = [{"task_id": n, "score": 1} for n in range(9)]
    assert check_files({"r.jsonl": tuple(rows)}).metrics[0]["n"] == 9
    with pytest.raises(InputError, match="for a JSON document"):
        check_files({"r.json": rows})


def test_a_log_of_long_repetitive_prompts_is_read(tmp_path):
    prompt = "The grass is green. The sky is blue. " * 50_000
    with zipfile.ZipFile(tmp_path / "log.eval", "w", zipfile.ZIP_DEFLATED) as log:
        log.writestr("header.json", json.dumps({"eval": {"task": "passkey", "model": "m"}}))
        for n in range(40):
            sample = {"id": n, "messages": prompt, "scores": {"s": {"value": n % 2}}}
            log.writestr(f"samples/{n}.json", json.dumps(sample))
    assert 40 * len(prompt) > max(2**26, limits.MAX_RATIO * (tmp_path / "log.eval").stat().st_size)
    assert examine(tmp_path / "log.eval", Options()).metrics[0]["recomputed"] == 0.5


def test_a_workbook_of_too_many_tags_is_refused_unparsed(tmp_path):
    with zipfile.ZipFile(tmp_path / "r.xlsx", "w", zipfile.ZIP_DEFLATED) as workbook:
        workbook.writestr("xl/workbook.xml", "<a/>" * 500_001)
    with pytest.raises(InputError, match="XML tags"):
        examine(tmp_path / "r.xlsx", Options())


@pytest.mark.parametrize("form", ["{} = 1", "[{}]", "[[{}]]", "x = {{ y = 1, {} = 1 }}"])
@pytest.mark.parametrize("word", ["a", '"a.b"', " 'a' "])
def test_a_toml_key_may_have_32_dots(tmp_path, form, word):
    path = tmp_path / "c.toml"
    path.write_text(form.format(".".join([word] * 33)))
    assert read_toml(path)
    path.write_text("\n" + form.format(".".join([word] * 20_000)))
    with pytest.raises(InputError, match="line 2: nested too deeply"):
        read_toml(path)


def test_dots_in_toml_values_are_not_counted(tmp_path):
    (tmp_path / "c.toml").write_text(f'a = "{"." * 999}"\nb = [{"0.5, " * 999}]')
    assert len(read_toml(tmp_path / "c.toml")["b"]) == 999
