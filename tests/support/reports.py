"""Reading what the profilers write, strictly."""

import csv
import json
import os
import shutil
from collections import defaultdict
from decimal import Decimal

from selenium import webdriver

HOSTILE = [
    '=1+1 "x",\nnext',
    "</script><script>document.title='run'</script>",
    "<img src=x>\u2028é",
]


def read_csv(folder, pattern):
    (path,) = folder.rglob(pattern)
    with path.open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file, strict=True))
    assert all(None not in row and None not in row.values() for row in rows)
    return rows


def refuse_constant(name):
    raise ValueError(f"{name} is not JSON")


class Trace:
    """Checks what Perfetto needs: slices nest, and each arrow goes forwards between two slices."""

    def __init__(self, folder, pattern):
        (path,) = folder.rglob(pattern)
        whole = json.loads(path.read_text(), parse_float=Decimal, parse_constant=refuse_constant)
        self.events = defaultdict(list)
        for event in whole["traceEvents"] if isinstance(whole, dict) else whole:
            assert event["ph"] in "MXCsf" and isinstance(event["name"], str)
            assert type(event["pid"]) is type(event["tid"]) is int
            assert event["ph"] == "M" or event["ts"] >= 0
            self.events[event["ph"]].append(event)
        names = {
            (e["pid"], e["tid"]): e["args"]["name"]
            for e in self.events["M"]
            if e["name"].endswith("_name")
        }
        self.lanes = defaultdict(list)
        for e in sorted(self.events["X"], key=lambda e: (e["ts"], -e["dur"])):
            assert e["dur"] >= 0 and isinstance(e["args"], dict)
            e["group"], e["track"] = names[e["pid"], 0], names[e["pid"], e["tid"]]
            e["end"] = e["ts"] + e["dur"]
            self.lanes[e["pid"], e["tid"]].append(e)
        for lane in self.lanes.values():
            open_ends = []
            for e in lane:
                open_ends = [end for end in open_ends if end > e["ts"]]
                assert all(e["end"] <= end for end in open_ends), e
                open_ends.append(e["end"])
        starts, ends = ({e["id"]: e for e in self.events[phase]} for phase in "sf")
        assert len(starts) == len(self.events["s"]) == len(self.events["f"]) == len(ends)
        self.arrows = defaultdict(list)
        for number, start in starts.items():
            end = ends[number]
            assert start["ts"] <= end["ts"] and start["cat"] == end["cat"] and end["bp"] == "e"
            self.arrows[start["cat"]].append((self.enclosing(start), self.enclosing(end)))

    def enclosing(self, event):
        lane, time = self.lanes[event["pid"], event["tid"]], event["ts"]
        return [e for e in lane if e["ts"] == time or e["ts"] < time < e["end"]][-1]

    def slices(self, group=""):
        return [e for e in self.events["X"] if e["group"].startswith(group)]

    def counter(self, name):
        return [e["args"]["value"] for e in self.events["C"] if e["name"] == name]


def start_browser():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in ("headless", "no-sandbox", "disable-dev-shm-usage", "window-size=1280,1000"):
        options.add_argument(f"--{flag}")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    plain = {k: v for k, v in os.environ.items() if k != "LD_PRELOAD"}
    service = webdriver.ChromeService(shutil.which("chromedriver"), env=plain)
    return webdriver.Chrome(options, service)


def open_page(browser, folder):
    """Gives the page's text, after checking that it ran cleanly and loaded nothing."""
    (path,) = folder.rglob("report.html")
    browser.get(path.as_uri())
    assert browser.get_log("browser") == []
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []
    assert browser.execute_script("return document.scripts.length + document.images.length") == 2
    return browser.execute_script("return document.body.innerText")


def colours_in(browser, selector):
    return browser.execute_script(
        """const canvas = document.querySelector(arguments[0]);
        const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
        return new Set(new Uint32Array(data.buffer)).size;""",
        selector,
    )
