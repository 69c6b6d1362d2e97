import csv
import gzip
import io

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tensorbn as tbn
from tensorbn.formats.rows.results import open_results

PLAIN = ["007", "-5", "+1.5e-3", "-1,5", "-", "", " a ", 'say "b"', "c,d", "e\r\nf", "é", "a=b"]
FORMULAS = ["=1+1", "@SUM(A1)", "-2+3", "+A1", "\t=1", '=IF(A1,"x")']


def written(path, *tables, **options):
    with open_results(path, **options) as writer:
        for table in tables:
            writer.write(table)
    return path


def records(contents, **options):
    return list(csv.reader(io.StringIO(contents.decode(), newline=""), **options))


def test_only_formulas_are_changed(tmp_path):
    table = pa.table({"=name": PLAIN + FORMULAS})
    guarded = records(written(tmp_path / "out.csv", table).read_bytes())
    assert guarded == [[cell] for cell in ["'=name", *PLAIN, *(f"'{f}" for f in FORMULAS)]]
    verbatim = records(written(tmp_path / "out.csv", table, verbatim=True).read_bytes())
    assert verbatim == [[cell] for cell in ["=name", *PLAIN, *FORMULAS]]
    assert pq.read_table(written(tmp_path / "out.PARQUET", table)) == table


def test_batches_share_a_header_and_numbers_keep_every_bit(tmp_path):
    p = np.random.default_rng(0).random(100) ** 40
    table = pa.table({"id": range(-50, 50), "p": p})
    path = written(tmp_path / "out.tsv.gz", table[:0], table[:30], table[30:])
    header, *rows = records(gzip.decompress(path.read_bytes()), delimiter="\t")
    assert header == ["id", "p"]
    assert [(int(i), float(x)) for i, x in rows] == list(zip(range(-50, 50), p, strict=True))


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "out.csv"
    path.write_text("old")
    with pytest.raises(tbn.FormatError, match=r'Column "a" holds list.*\.parquet'):
        written(path, pa.table({"a": [1]}), pa.table({"a": [[1]]}))
    assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [("out.csv", "old")]


def test_links_and_permissions_survive(tmp_path):
    real, link = tmp_path / "real.csv", tmp_path / "link.csv"
    real.touch(0o600)
    link.symlink_to(real)
    written(link, pa.table({"a": [1]}))
    assert link.is_symlink()
    assert (real.read_text(), real.stat().st_mode & 0o777) == ("a\n1\n", 0o600)


@pytest.mark.parametrize("name", ["absent/out.csv", "."])
def test_paths_that_cannot_be_written(tmp_path, name):
    with pytest.raises(tbn.FormatError, match="cannot write it"):
        written(tmp_path / name, pa.table({"a": [1]}))


@pytest.mark.parametrize("name", ["-", "/dev/stdout"])
def test_standard_output_is_added_to(capfd, name):
    print("before", flush=True)
    written(name, pa.table({"a": [1]}))
    assert capfd.readouterr().out == "before\na\n1\n"
