"""The scripts' types are written by hand, so what Python really puts into each page is checked against them."""

import json
import subprocess
from pathlib import Path

from starlette.testclient import TestClient

from evalgate.history.web import application
from evalgate.reports.comparison import compare
from evalgate.reports.comparison_views import render_comparison
from evalgate.reports.page import TEMPLATES
from support.pages import page_data, page_trials
from support.past_runs import busy_history, run

TSC = Path(__file__).with_name("node_modules") / ".bin/tsc"


def test_the_pages_data_has_the_types_that_the_scripts_expect(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    busy_history(14)
    client = TestClient(application("localhost"), base_url="http://localhost")
    report = client.get("/runs/r13").text
    comparison = compare({"a": run(1, {"x": "1"}), "b": run(2, {"x": "0"})})
    samples = {
        "TrendsPage": page_data(client.get("/?branch=*").text),
        "CasePage": page_data(client.get("/case?name=refund_damaged_item").text),
        "ProblemPage": page_data(client.get("/nowhere").text),
        "ReportPage": page_data(report),
        "TrialTranscript[]": page_trials(report),
        "ComparisonPage": page_data(b"".join(render_comparison(comparison, ["1", "2"]))),
    }
    # Passed through a generic, a literal keeps its exact types and may have fields that no script reads.
    lines = [f"(<T extends {name}>(data: T) => data)({json.dumps(data)});" for name, data in samples.items()]
    (tmp_path / "samples.ts").write_text("\n".join(lines))
    checked = subprocess.run(
        [TSC, "--noEmit", "--strict", "samples.ts", *TEMPLATES.glob("*.d.ts")], capture_output=True, text=True
    )
    assert checked.returncode == 0, checked.stdout
