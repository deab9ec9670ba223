"""The demo and its character model."""

import codecs
import re
import subprocess

import numpy as np
import pytest

import shapely_ad as sa
from tests.examples.support import EXAMPLES, load, refusal, run_script

TEXT = "Ünïcode and 日本語,\nline by line.\n" * 40


def losses(output):
    return [
        float(x) for x in re.findall(r"^(?:held-out loss|bigram baseline): +(\S+)", output, re.M)
    ]


def test_the_demo_checks_catches_the_bug_and_beats_the_baseline(tmp_path):
    result = run_script("demo.py", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    checked, planted, trained = re.split(r"^\d\. ", result.stdout, flags=re.M)[1:]
    assert "Success: no issues found" in checked
    assert "select of (Vocab, B) and (B,)" in planted and "Found 1 error" in planted
    model, bigram = losses(trained)
    assert model < bigram - 0.5
    assert "Sample:" in trained and "100%" in result.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("status", "complaint"), [(0, "did not report the planted bug"), (1, "does not pass mypy")]
)
def test_the_demo_stops_if_mypy_says_the_same_of_both_files(status, complaint, monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
    monkeypatch.setattr("sys.argv", ["demo.py"])
    demo = load("demo")
    demo.type_check = lambda folder, source: subprocess.CompletedProcess([], status, "", "")
    with pytest.raises(SystemExit, match=complaint):
        demo.main()


def test_the_model_trains_on_a_file(tmp_path):
    (tmp_path / "my text.txt").write_text(TEXT * 5, encoding="utf-16", newline="\r\n")
    result = run_script("char_model.py", "--text", "my text.txt", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert f"{len(TEXT) * 5:,} characters" in result.stdout and "日本語" in result.stdout
    model, bigram = losses(result.stdout)
    assert model < bigram


def test_the_baseline_is_a_smoothed_bigram_count():
    example = load("char_model")
    vocab, ids = example.Vocab(3), [0, 1, 0, 1, 2, 0, 1, 1, 0, 2]
    text = sa.indices(ids, into=vocab)
    loss = example.bigram_loss(text, vocab, *example.windows(text, sa.tensor([0, 1])))
    # 1 is followed by 0, 2, 1 and 0; 0 is followed by 1, 1, 1 and 2.
    assert loss.item() == pytest.approx(-np.log([2.1 / 4.3, 1.1 / 4.3]).mean())


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_byte_order_marks_and_line_ends_give_the_same_text(encoding, line_end, tmp_path):
    path = tmp_path / "text"
    path.write_bytes(("\ufeff" + TEXT.replace("\n", line_end)).encode(encoding))
    assert load("char_model").read_text(path) == TEXT


@pytest.mark.parametrize("script", ["demo.py", "char_model.py"])
@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (b"", "it is empty"),
        (codecs.BOM_UTF8, "it is empty"),
        (b" \r\n" * 2000, "it is empty"),
        (b"Too little.", "too short: 11 characters"),
        ("caf\xe9 ".encode("latin-1") * 400, "cannot decode"),
        (TEXT.encode("utf-16")[:-1], "cannot decode"),
        (b"data\0\1\2" * 400, "binary data"),
        ("missing", "No such file"),
        ("folder", "Is a directory"),
    ],
    ids=lambda value: value if isinstance(value, str) else len(value),
)
def test_a_bad_file_is_refused_before_any_work(script, content, complaint, tmp_path, capsys):
    path = tmp_path / "input"
    if content == "folder":
        path.mkdir()
    elif content != "missing":
        path.write_bytes(content)
    message = refusal(script, "--text", path, capsys=capsys)
    assert complaint in message and str(path) in message
