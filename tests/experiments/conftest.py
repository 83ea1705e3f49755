"""Checks that any study's report must pass, in Python and in a browser."""

import html
import json
import re
import shutil
import subprocess
from pathlib import PurePath

import pytest

from erclab.experiments.reporting.references import cited_in
from erclab.experiments.storing import storage
from erclab.experiments.storing.output_names import list_output_patterns

_CHROMIUM = ("chromium", "chromium-browser", "google-chrome")
_OFFLINE = (
    *("--host-resolver-rules=MAP * ~NOTFOUND", "--disable-background-networking", "--disable-quic"),
    *("--no-first-run", "--disable-component-update", "--disable-sync"),
)
_WATCH = """<script>
const faults = [];
addEventListener("error", event => faults.push(event.message || event.target.outerHTML), true);
addEventListener("securitypolicyviolation", event => faults.push(event.blockedURI));
</script>"""
# The page as a screen shows it; then with its print rules, as wide as A4 within its margins.
_PROBE = """<script>addEventListener("load", () => setTimeout(() => {
  const all = selector => [...document.querySelectorAll(selector)];
  const found = {faults, own: (() => { %s })(), text: document.body.innerText};
  found.images = all("img").map(image => image.naturalWidth);
  found.bold = all("b").map(node => node.textContent);
  const print = [...document.styleSheets[0].cssRules].find(rule => rule.conditionText === "print");
  print.media.mediaText = "all";
  document.body.style.width = "174mm";
  const edge = document.body.getBoundingClientRect().right + 1;
  found.cut_off = all("table, img, p, mrow, .form")
    .filter(node => node.getBoundingClientRect().right > edge).map(node => node.textContent);
  document.body.dataset.found = JSON.stringify(found);
}))</script>"""


@pytest.fixture(scope="session", autouse=True)
def check_output_names():
    """Fail any test whose study saves a file that storing/output_names.yaml does not declare."""
    save = storage.save

    def save_declared_files(directory, result, files, manifest, *arguments, **options):
        if "inputs" in manifest and "digests" not in manifest:  # a computed study, not a redraw
            patterns = list_output_patterns(result.study, manifest["inputs"])
            undeclared = [
                name for name in files if not any(map(PurePath(name).full_match, patterns))
            ]
            assert not undeclared, f"Add to experiments/storing/output_names.yaml: {undeclared}"
        save(directory, result, files, manifest, *arguments, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(storage, "save", save_declared_files)
        yield


@pytest.fixture
def browse(tmp_path):
    """Opens a report with no network, checks it, and prints it. ``script`` gives ``own``."""
    if not (program := next(filter(None, map(shutil.which, _CHROMIUM)), None)):
        pytest.skip("needs Chromium or Chrome")

    def browse(report, script=""):
        page, pdf = tmp_path / "report.html", tmp_path / "report.pdf"
        text = report.read_text("utf-8").replace("<head>", f"<head>{_WATCH}", 1)
        page.write_text(text.replace("</body>", f"{_PROBE % script}</body>"), "utf-8")
        command = [program, "--headless", "--no-sandbox", "--disable-gpu", *_OFFLINE]
        command += [f"--user-data-dir={tmp_path / 'profile'}", "--virtual-time-budget=2000"]
        command += ["--dump-dom", f"--print-to-pdf={pdf}", page.as_uri()]
        done = subprocess.run(command, capture_output=True, check=True, timeout=120)
        found = json.loads(
            html.unescape(re.search('data-found="([^"]*)"', done.stdout.decode())[1])
        )
        assert found["faults"] == found["cut_off"] == []
        assert len(found["images"]) == len(list(report.parent.glob("figures/*.png")))
        assert all(found["images"])
        return found | {"pages": len(re.findall(rb"/Type /Page\b", pdf.read_bytes()))}

    return browse


@pytest.fixture(scope="session")
def check_report():
    """Gives the keys of the references, if the report has findings, sources and units."""

    def check(report, charts=()):
        assert report.findings
        text = " ".join([*report.findings, *report.methods])
        assert not re.search(r"\b(nan|None|inf)\b", text)
        for citation in re.findall(r"[^();]*[A-Z][\w.]+(?: et al\.)? \(?(?:19|20)\d\d[);]", text):
            assert cited_in(citation), citation
        for figure in (report.charts[name].figure() for name in charts):
            for side in "xy":
                labels = [getattr(axes, f"get_{side}label")() for axes in figure.axes]
                labels.append(getattr(figure, f"get_sup{side}label")())
                assert any(labels)
                assert all(re.search(r"\(.+\)|Decile|year", words) for words in labels if words)
        return {source.key for source in report.references}

    return check
