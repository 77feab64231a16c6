"""Reports on one run or many, as pages, tables or one figure. Nothing here imports JAX."""

from agent57_acme.report.writing import write_figure, write_report, write_run_report

__all__ = ["write_figure", "write_report", "write_run_report"]
