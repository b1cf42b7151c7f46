import html
import json
import os
import re
import shutil
import subprocess

import pytest

import hitsieve
from hitsieve import Event, Hits, InputError, Labels, Tracks

HOSTILE = "<img src=x onerror=alert(1)>"
FLAGS = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync"

# Uses the page as a reader would, and counts each canvas's pixels by colour after every step.
READER = """
<script>
const census = () => (drawStale(), [...document.querySelectorAll("canvas")].map((canvas) => {
  const pixels = new Uint32Array(canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data.buffer);
  return Object.fromEntries(Object.entries(data.colours).map(([name, colour]) => {
    const wanted = parseInt(colour.slice(1).match(/../g).reverse().join(""), 16);
    return [name, pixels.filter((pixel) => pixel >>> 24 === 255 && (pixel & 0xffffff) === wanted).length];
  }));
}));
const send = (Type, name, [x, y], more) => {
  const box = panels[0].canvas.getBoundingClientRect();
  panels[0].canvas.dispatchEvent(new Type(name, { clientX: box.left + x, clientY: box.top + y, ...more }));
};
const placeOf = (row) => panels[0].camera.frame(panels[0].canvas).pixel(row).map(Math.round);
const hit = data.finders[0].missed.points[6];
const seen = { errors, start: census(), place: placeOf(hit), images: document.images.length };
for (let turn = 0; turn < 4; turn++) send(WheelEvent, "wheel", seen.place, { deltaY: -1 });
Object.assign(seen, { zoomed: census(), zoomedPlace: placeOf(hit) });
send(PointerEvent, "pointermove", seen.place, { buttons: 1, movementX: 30, movementY: -20 });
seen.draggedPlace = placeOf(hit);
document.querySelector("button[data-zoom='0']").click();
seen.reset = census();
document.querySelector("input[data-group=fake]").click();
seen.withoutFakes = census();
send(PointerEvent, "pointerdown", seen.place);
send(MouseEvent, "click", seen.place);
seen.note = note.textContent;
seen.requests = performance.getEntriesByType("resource").length;
document.documentElement.textContent = "SEEN" + JSON.stringify(seen) + "SEEN";
</script>
"""


@pytest.fixture(scope="module")
def page(barrel, command, tmp_path_factory):
    """The report on a finder beside one that made no fakes."""
    folder, (event, tracks) = tmp_path_factory.mktemp("report"), barrel
    ours, theirs, stats = folder / "ours.parquet", folder / "<b>theirs.csv", folder / "stats.json"
    hitsieve.write(event, folder / "event7-hits.parquet")
    hitsieve.write(tracks, ours)
    hitsieve.write(tracks.take(slice(30)), theirs)
    times = [{"seconds": seconds, "stages": {"vote": seconds / 4, HOSTILE: 0.001}} for seconds in (9, 0.02, 0.01)]
    stats.write_text(json.dumps({"events": times}))
    command("evaluate", ours, folder, "--compare", theirs, "--stats", stats, "--report", folder / "report.html")
    return (folder / "report.html").read_text(encoding="utf-8")


def section(page, name):
    return re.search(f'<section id="{name}">(.*?)</section>', page, re.DOTALL)[1]


def test_the_page_has_every_part(page):
    assert "92.50% (37 of 40)" in section(page, "summary")
    assert "75.00% (30 of 40)" in section(page, "summary")
    plots = {name: section(page, name).count("<svg") for name in ("efficiency", "fakes", "resolutions", "mass")}
    assert plots == {"efficiency": 3 + 3 + 4, "fakes": 3, "resolutions": 3 + 3, "mass": 2}
    assert "production radius" in section(page, "efficiency")
    assert re.search(r"vote</td>.*?5\.00</td>.*whole event.*?20\.00</td>", section(page, "time"))


def test_names_stay_text_and_nothing_is_fetched(page):
    assert HOSTILE not in page
    assert "<b>" not in page
    assert html.escape(HOSTILE) in page
    assert not re.search(r'(src|href)="[^#]', page)


def test_the_display_in_a_browser(page, tmp_path):
    browser = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not browser:
        pytest.skip("Chromium is not installed")
    listener = "<script>const errors = []; onerror = (message) => errors.push(message);</script>"
    path = tmp_path / "report.html"
    path.write_text(page.replace("<title>", listener + "<title>", 1) + READER, encoding="utf-8")
    flags = [*FLAGS.split(), "--disable-component-update", f"--user-data-dir={tmp_path / 'profile'}"]
    flags += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    line = [browser, *flags, "--window-size=1300,900", "--dump-dom", path.as_uri()]
    printed = subprocess.run(line, capture_output=True, text=True, timeout=120, check=True).stdout
    seen = json.loads(html.unescape(printed.split("SEEN")[1]))
    assert (seen["errors"], seen["images"], seen["requests"]) == ([], 0, 0)
    assert [canvas["fake"] > 0 for canvas in seen["start"]] == [True, True, False, False]
    assert all(canvas["missed"] and canvas["found"] and canvas["hits"] for canvas in seen["start"])
    assert [a != b for a, b in zip(seen["start"], seen["zoomed"], strict=True)] == [True, False, True, False]
    assert seen["zoomedPlace"] == pytest.approx(seen["place"], abs=3)
    assert seen["draggedPlace"] == pytest.approx([seen["zoomedPlace"][0] + 30, seen["zoomedPlace"][1] - 20], abs=1)
    assert [canvas["fake"] > 0 for canvas in seen["reset"]] == [True, True, False, False]
    assert not any(canvas["fake"] for canvas in seen["withoutFakes"])
    assert seen["note"].startswith("missed: particle 1, 8 layers, pT 2 GeV")


def test_a_report_on_an_empty_event(tmp_path):
    event = Event(Hits([], [], [], []), Labels([], []))
    assert hitsieve.evaluate(Tracks.concatenate([]), event, report=tmp_path / "empty.html")["tracks"] == 0
    assert "0 hits" in (tmp_path / "empty.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("text", ["", "[]", '{"events": []}', '{"events": [{"seconds": "x", "stages": {}}]}'])
def test_a_bad_stats_file_is_named(barrel, tmp_path, text):
    (tmp_path / "stats.json").write_text(text)
    with pytest.raises(InputError, match=r"stats\.json holds no"):
        hitsieve.evaluate(barrel[1], barrel[0], report=tmp_path / "report.html", stats=tmp_path / "stats.json")
    assert not (tmp_path / "report.html").exists()
