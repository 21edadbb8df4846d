import re
import runpy
from pathlib import Path


def test_the_quickstart_prints_a_tree_good_scores_and_top_features_and_writes_a_report(
    capsys, tmp_path, monkeypatch
):
    script = Path(__file__).resolve().parents[2] / "examples" / "quickstart.py"
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(script))
    printed = capsys.readouterr().out
    assert printed.count("class: ") == 4
    scores = [float(score) for score in re.findall(r"accuracy +([\d.]+\d)", printed)]
    assert len(scores) == 3
    assert min(scores) > 0.88
    assert "worst" in printed.partition("top features")[2]
    assert f"right for {scores[0]:.0%} of the test rows" in Path("report.html").read_text(encoding="utf-8")
