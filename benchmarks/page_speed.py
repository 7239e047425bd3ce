"""How long does a report take to open and to respond, in headless Chromium?

python benchmarks/page_speed.py SMALL.html LARGE.html

Each time runs until the next frame has been drawn. The first page is the baseline.
"""

import argparse
import shutil
import time
from pathlib import Path
from statistics import median

from playwright.sync_api import Page, sync_playwright

ROUNDS = 5
NEXT_FRAME = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"


def milliseconds(page: Page, path: Path) -> dict[str, float]:
    actions = {
        "open": lambda i: page.goto(path.resolve().as_uri()),
        "choose a problem": lambda i: page.select_option("#problem", index=i + 1),
        "search": lambda i: page.fill("#query", "lithium"[: i + 1]),
    }

    def timed(name: str, i: int) -> float:
        start = time.perf_counter()
        actions[name](i)
        page.evaluate(NEXT_FRAME)
        return 1000 * (time.perf_counter() - start)

    return {name: median(timed(name, i) for i in range(ROUNDS)) for name in actions}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", type=Path, nargs=2)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        small, large = (milliseconds(page, path) for path in parser.parse_args().pages)
    for name in small:
        ratio = large[name] / small[name]
        print(f"{name:<18}{small[name]:>6.0f} ms{large[name]:>6.0f} ms  {ratio:.1f}x")


if __name__ == "__main__":
    main()
