"""Reports, tables, plots and progress, for people to read."""

from regpipe.report.output import check_report_path

__all__ = ["check_report_path"]
