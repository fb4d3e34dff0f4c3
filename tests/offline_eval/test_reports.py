import io
import re
from itertools import pairwise
from pathlib import Path

import pytest
import yaml
from rich.console import Console

from lastword.artifacts.models import ModelStore
from lastword.core.errors import InputError
from lastword.data.dataset import open_dataset
from lastword.offline_eval.replay import Replayer
from lastword.offline_eval.report.charts import Words, latency_chart, line_chart, range_chart
from lastword.offline_eval.report.markdown import markdown
from lastword.offline_eval.report.page import page
from lastword.offline_eval.report.sections import section_of
from lastword.offline_eval.report.terminal import print_section
from lastword.offline_eval.results import read_results, save_result

REPOSITORY = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def record(trained_shop):
    replayer = Replayer(trained_shop, open_dataset(trained_shop, "shop"), seen="keep", sample=40)
    return replayer.run(ModelStore(trained_shop, "shop").get("semantic-lm"))[0]


def test_the_results_page_is_what_the_committed_results_give(lastword, tmp_path):
    done = lastword("results", str(REPOSITORY / "results"), home=tmp_path)
    assert done.stdout == (REPOSITORY / "docs/appendix.md").read_text(encoding="utf-8"), (
        f"Run `lastword results results --output docs/appendix.md`. {done.stderr}"
    )


def test_text_stays_text(record, tmp_path):
    hostile = "<script>|*[red]"
    published = [{"method": hostile, "source": hostile, "metrics": {"hit@10": 0.5}}]
    notes = {"title": hostile, "note": hostile, "published": published}
    (tmp_path / "datasets.yaml").write_text(yaml.safe_dump({"datasets": {"shop": notes}}))
    save_result(tmp_path, record.model_copy(update={"variant": hostile}))
    html = page("Results", *read_results(tmp_path))
    assert "<script" not in html and "&lt;script&gt;" in html
    prose = markdown("Results", *read_results(tmp_path)).split("```")[0]
    escaped = r"\<script\>\|\*\[red\]"
    assert "<script>" not in prose and f"| {escaped} | {escaped} | .5000 |" in prose


def test_a_narrow_terminal_cuts_no_figure(record):
    section, screen = section_of([record]), io.StringIO()
    print_section(Console(file=screen, width=70), "shop", section)
    for table in section.tables:
        for cell in (cell for row in table.cells for cell in row):
            assert cell.text in screen.getvalue() and cell.detail in screen.getvalue()


def test_labels_of_equal_points_do_not_overlap(record):
    chart = latency_chart([record.model_copy(update={"variant": f"copy-{n}"}) for n in range(25)])
    heights = sorted(map(float, re.findall(r' y="([\d.]+)"[^>]*>copy-', chart.svg())))
    assert len(heights) == 25 and min(b - a for a, b in pairwise(heights)) > 12


def test_a_charts_labels_stay_text():
    label, words = "_$x^$ <b>茶", Words("Title", "Across")
    for chart in (
        line_chart(words, {label: [1, 2]}),
        range_chart(words, [(label, 1, (0, 2), True)]),
    ):
        assert ">_$x^$ &lt;b&gt;茶<" in chart.svg() and chart.svg() == chart.svg()
        assert "http" not in chart.svg() and "url(" not in chart.svg()


def test_a_retrained_variant_replaces_its_saved_result(record, tmp_path):
    save_result(tmp_path / "shop", record)
    save_result(tmp_path / "shop", newer := record.model_copy(update={"model_version": "0" * 16}))
    (tmp_path / "experiments").mkdir()
    (tmp_path / "experiments/other.json").write_text("{}")
    (chapter,) = read_results(tmp_path)[1]
    assert chapter.results == [newer]


@pytest.mark.parametrize(
    ("notes", "message"),
    [("", "holds no results"), ("{", "not valid YAML"), ("format: 2", "format"), ("x: 1", "x: ")],
)
def test_a_bad_results_folder_is_refused(tmp_path, notes, message):
    (tmp_path / "datasets.yaml").write_text(notes)
    with pytest.raises(InputError, match=message):
        read_results(tmp_path)
