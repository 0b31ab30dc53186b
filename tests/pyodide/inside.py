"""Runs pytest inside Pyodide. A test that needs something which is missing there is skipped.

Only an error that names the missing thing counts, and the summary lists each such skip.
"""

import re
import sys

import numpy as np
import pytest

MISSING = re.compile(
    r"No module named '(?!minigrad)\w+'|does not support processes|can't start new thread"
    r"|module '(os|signal)' has no attribute '\w+'|the compiler needs a 64-bit Python"
)
# Tests of the compiler, and those of graphs so deep that Pyodide crashes as it frees them.
LEFT_OUT = ["compil", "scan", "share_a_program", "deep_graph", "long_run_of_views"]


class SkipForWhatIsMissing:
    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item, call):
        report = yield
        if call.excinfo and (found := MISSING.search(str(call.excinfo.value))):
            report.outcome, report.longrepr = "skipped", (item.location[0], 0, found[0])
        return report

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self, collector):
        report = yield
        if report.failed and (found := MISSING.search(str(report.longrepr))):
            report.outcome, report.longrepr = "skipped", (collector.nodeid, 0, found[0])
        return report


def main(arguments):
    print(f"Python {sys.version.split()[0]} on {sys.platform}, with NumPy {np.__version__}")
    options = ["-q", "-rfEs", "--tb=short", "-p", "no:cacheprovider", "-p", "no:faulthandler"]
    options += ["--capture=sys", "-W", "ignore::minigrad.EagerWarning"]  # There is no compiler.
    # In Pyodide, Hypothesis takes its own generator for one that is about to be freed.
    options += ["-W", "ignore:It looks like `register_random`"]
    options += ["-k", " and ".join(f"not {word}" for word in LEFT_OUT)]
    return int(pytest.main([*options, *arguments], [SkipForWhatIsMissing()]))
