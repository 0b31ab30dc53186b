"""Time the course's checks: on the solutions, and until each wrong engine's mistake is found.

    python tests/benchmarks/course_checks.py

Every figure starts from empty caches, as a student's command does. Starting Python is not counted.
"""

import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from minigrad import course
from minigrad.course import checks, programs, reference, running

sys.path.append(str(Path(__file__).parents[1] / "support"))
from course_engines import ENGINE, RULES, WRONG, work

CACHED = [programs.all_programs, programs.random_programs, programs.source, running._compiled]
CACHED += [reference.answers, reference.two_derivatives]


def milliseconds(function, *arguments):
    for each in CACHED:
        each.cache_clear()
    began = time.perf_counter()
    function(*arguments)
    return 1000 * (time.perf_counter() - began)


def main():
    solutions = work(ENGINE, RULES)
    for step in checks.STEPS:
        print(f"{milliseconds(checks.outcome, step, solutions):7.0f} ms  {step.title}")
    rules = sum(milliseconds(checks.outcome, rule, solutions) for rule in checks.RULES)
    print(f"{rules:7.0f} ms  all {len(checks.RULES)} rules")

    searches = {
        name: milliseconds(checks.outcome, checks.STEPS[step - 1], work(ENGINE, code))
        for name, (step, _, code) in WRONG.items()
        if step <= 7
    }
    slowest = max(searches, key=searches.get)
    print(f"{searches['recursive']:7.0f} ms  to find the mistake of a recursive backward")
    print(f"{median(searches.values()):7.0f} ms  the median of {len(searches)} wrong engines")
    print(f"{searches[slowest]:7.0f} ms  the slowest of them ({slowest})")

    with tempfile.TemporaryDirectory() as folder:
        course.write_solutions(folder)
        print(f"{milliseconds(course.grade, folder):7.0f} ms  to grade a finished folder")


if __name__ == "__main__":
    main()
