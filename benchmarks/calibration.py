"""Simulate every analysis under its defaults, with no effect and with a clear one, and print a Markdown table.

Usage: calibration.py [PART ...] [--seed N]. The parts are the files in `scenarios/`; without any, all run.
"""

import argparse
import math
import sys
from importlib import import_module
from pathlib import Path

from scenario import Scenario, Verdict, judge

PARTS = sorted(path.stem for path in (Path(__file__).parent / "scenarios").glob("*.py"))


def scenarios(parts: list[str]) -> list[Scenario]:
    return [scenario for part in parts for scenario in import_module(f"scenarios.{part}").SCENARIOS]


def row(scenario: Scenario, verdict: Verdict) -> str:
    shares = (verdict.false_alarms, verdict.detections, verdict.coverage)
    cells = " | ".join("–" if math.isnan(share) else f"{share:.1%}" for share in shares)
    passed = f"names the trouble in {verdict.warned:.0%}" if scenario.unanswerable else "passes"
    if scenario.clean:
        passed += f", with a caution in {verdict.warned:.0%}"
    if not math.isnan(verdict.false_discoveries):
        passed += f", with {verdict.false_discoveries:.1%} false discoveries"
    outcome = passed if verdict.passes else "**fails**"
    return f"| {scenario.analysis} | {scenario.data} | {scenario.studies:,} | {cells} | {outcome} |"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(PARTS))
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    print("| analysis | data | studies | false alarms | detections | coverage | verdict |")
    print("|---|---|--:|--:|--:|--:|---|")
    failed = False
    for scenario in scenarios(options.parts or PARTS):
        verdict = judge(scenario, options.seed, scenario.studies)
        failed |= not verdict.passes
        print(row(scenario, verdict), flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
