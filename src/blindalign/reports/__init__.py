"""What a run leaves for the record: JSON for programs and one HTML page for people."""

from blindalign.reports.report import Report

__all__ = ["Report"]
