"""`report.html`: a whole run in one file that needs no network."""

from evalgate.files import replacing
from evalgate.folder import RunFolder
from evalgate.record import Run
from evalgate.reports.page import page


def write_report(run: Run, folder: RunFolder) -> None:
    with replacing(folder.report_html) as file:
        file.writelines(page("report", run, folder.trial_lines()))
