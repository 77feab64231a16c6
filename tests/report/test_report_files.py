import concurrent.futures
import csv
import subprocess
import sys

import pypdf
import pytest
from fake_runs import Page, evaluation, report, write_run
from reportlab.pdfbase import pdfmetrics

from agent57_acme.errors import InputError
from agent57_acme.report import write_run_report

pytestmark = pytest.mark.slow

AWKWARD = "=<b>$\\oops{$ & 5%_\n[x]</b>"
SHOWN = AWKWARD.replace("\n", " ")


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sweep")
    for seed in (0, 1):
        rows = [evaluation(10, -21), evaluation(20, -3.05, info={AWKWARD: [1, 2]})]
        names = {"variant": AWKWARD, "environment": AWKWARD}
        write_run(folder / f"{seed}", "pong", seed, evaluations=rows[: seed + 1], names=names)
    return folder


def test_html_keeps_names_as_text_and_fetches_nothing(sweep):
    assert report(sweep) == 0
    page = Page(sweep / "report.html")
    assert {SHOWN, "Frames", "Episode return", "human"} <= set(page.text)
    assert "svg" in page.tags
    assert not page.tags & {"b", "script", "link", "img"}
    assert all(link.startswith("#") for link in page.links)


def test_csv_has_a_row_for_each_seed_and_no_formulas(sweep, tmp_path):
    report(sweep, "--out", tmp_path / "new/scores.csv", "--at-steps", "2e1")
    with (tmp_path / "new/scores.csv").open(encoding="utf-8") as file:
        first, second = csv.DictReader(file)
    assert (first["group"], first["score"], first["unfinished"]) == (f"'{SHOWN}", "-21.0", "True")
    assert float(second["human_normalised"]) == pytest.approx(0.5)  # Halfway from -20.7 to 14.6.
    assert (second["scored_at_frames"], second["unfinished"]) == ("80", "False")
    assert "within 20 environment steps" in second["scoring_rule"]


def test_latex_escapes_names_and_states_the_rule(sweep, tmp_path):
    report(sweep, "--out", tmp_path / "tables.tex")
    text = (tmp_path / "tables.tex").read_text()
    assert r"\$\textbackslash{}oops\{\$ \& 5\%\_ {[}x{]}" in text
    assert "its last evaluation" in text
    assert text.isascii()


def test_pdf_takes_dollar_signs_as_text_and_embeds_its_fonts(sweep, tmp_path):
    report(sweep, "--out", tmp_path / "report.pdf")  # Matplotlib would fail on `$\oops{$`.
    content = (tmp_path / "report.pdf").read_bytes()
    assert content.startswith(b"%PDF")
    assert b"/FontFile2" in content and b"/Type3" not in content
    pages = pypdf.PdfReader(tmp_path / "report.pdf").pages
    text = " ".join(page.extract_text() for page in pages)
    assert all(phrase in text for phrase in (SHOWN, "Episode return", "human", "Score of each"))
    assert not any(page.images for page in pages)  # The charts are vector graphics.
    fonts = [font for page in pages for font in page["/Resources"]["/Font"].values()]
    assert all("DejaVu" in font["/BaseFont"] for font in fonts)


def test_a_wide_table_and_a_long_error_stay_on_the_pages_of_a_pdf(tmp_path):
    for variant in range(14):
        names, error = {"variant": f"WWWWWWWWWWWW{variant}"}, "very " * 5000 * (not variant)
        write_run(tmp_path / str(variant), names=names, status="failed", error=error)
    report(tmp_path, "--out", tmp_path / "report.pdf")
    pages = pypdf.PdfReader(tmp_path / "report.pdf").pages
    assert sum(page.extract_text().split().count("very") for page in pages) == 5000
    edges = []

    def note_edge(text, outer, inner, font, size):
        if text.strip():
            width = pdfmetrics.stringWidth(text.strip(), "DejaVuSans", size)
            edges.append(outer[4] + inner[4] + width)

    for page in pages:
        page.extract_text(visitor_text=note_edge)
    assert 700 < max(edges) < pages[0].mediabox.width


def test_a_run_without_rows_gets_its_report_from_any_thread(tmp_path):
    write_run(tmp_path, status="failed", error="<b>broken</b>")
    with concurrent.futures.ThreadPoolExecutor() as pool:
        pool.submit(write_run_report, tmp_path).result()
    text = Page(tmp_path / "report.html").text
    assert {"The run failed: <b>broken</b>", "There are no training metrics to draw."} <= set(text)


def test_a_run_of_one_row_is_drawn_without_jax_or_pyplot(tmp_path):
    row = {
        "env_steps": 0,
        "seconds": 0,
        "loss": float("inf"),
        "rnd_error": 0,
        "actor_time/replay": 1,
    }
    row |= {"arm_episodes": [1, 0], "arm_returns": [2, None]}
    write_run(tmp_path, "random_coin", training=[row], settings={"arms.count": 2})
    code = (
        "import sys; from agent57_acme.report import write_run_report;"
        "write_run_report(sys.argv[1]); print({'jax', 'matplotlib.pyplot'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", code, tmp_path], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("set()\n", "")
    text = Page(tmp_path / "report.html").text
    assert {"Arms chosen", "RND error", "Where actor time goes"} <= set(text)
    assert "Q loss" not in text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("missing", "does not exist"),
        ("empty", "holds no agent57 run"),
        ("foreign", "holds no agent57 run"),
        ("run/config.toml", "is not a directory"),
        ("damaged", "Cannot read the run in damaged: .*config.toml is damaged"),
        ("run --out x.jpg", "ends in .html"),
        ("run --figure --out x.html", "A figure is a file that ends in .png"),
        ("run --out x.png", "logged no metrics"),
        *[(f"run --width {n}", "from 2 to 20 inches") for n in ("0", "nan", "300")],
        ("run --out run/config.toml/x.csv", "Cannot write"),
        *[(f"run --at-steps {n}", "whole number") for n in ("0", "1.5", "nan", "inf", "soon")],
    ],
)
def test_bad_input_gets_a_clear_message(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    write_run(tmp_path / "run")
    (write_run(tmp_path / "damaged") / "config.toml").write_text("[run]\nbogus = 1")
    (tmp_path / "foreign").mkdir()
    for name, text in {"config.toml": "", "summary.json": "{}"}.items():
        (tmp_path / "foreign" / name).write_text(text)
    (tmp_path / "empty").mkdir()
    with pytest.raises(InputError, match=message):
        report(*arguments.split())
