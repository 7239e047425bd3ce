"""Results as a page, as files for a paper, and as a summary in the terminal."""

from whichfacts.report.files import write_report
from whichfacts.report.terminal import print_summary

__all__ = ["print_summary", "write_report"]
