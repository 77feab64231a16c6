"""Reports on one run or many, as HTML, CSV, LaTeX or PDF. Nothing here imports JAX."""

from agent57_acme.report.writing import write_report, write_run_report

__all__ = ["write_report", "write_run_report"]
