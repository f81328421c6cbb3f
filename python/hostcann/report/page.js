"use strict";
// Names come from the profiled program, so they only ever go into textContent or onto a canvas.

const INK = "#1d2530", FAINT = "#59636e", RULE = "#e3e7ec", FONT = "12px system-ui, sans-serif";

function add(parent, tag, text = "", className = "") {
  const element = parent.appendChild(document.createElement(tag));
  return Object.assign(element, { textContent: text, className });
}

function clamp(value, low, high) {
  return Math.max(low, Math.min(high, value));
}

function duration(ns, resolution = ns / 100) {
  const units = [[1e9, "s"], [1e6, "ms"], [1e3, "µs"]];
  const [size, unit] = units.find(([least]) => ns >= least) ?? [1, "ns"];
  const digits = clamp(Math.ceil(-Math.log10(resolution / size || 1)), 0, 9);
  return `${(ns / size).toFixed(digits)} ${unit}`;
}

function ticks(from, to, count) {
  const rough = (to - from) / count, power = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].map((m) => m * power).find((s) => s >= rough);

  const values = [];
  for (let i = Math.ceil(from / step); i * step <= to; i++) values.push(i * step);
  return { step, values };
}

function blankCanvas(canvas, height) {
  canvas.style.height = `${height}px`;
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  return Object.assign(pen, { font: FONT, textBaseline: "middle" });
}

function write(pen, text, x, y, width, colour) {
  let shown = text.slice(0, width / 5);
  while (shown && pen.measureText(shown).width > width) shown = shown.slice(0, -1);
  pen.fillStyle = colour;
  pen.fillText(shown, x, y);
}

function drawTimeAxis(pen, from, to, toX, labelY, height) {
  const { step, values } = ticks(from, to, 8);
  for (const time of values) {
    pen.fillStyle = RULE;
    pen.fillRect(toX(time), 0, 1, height);
    write(pen, duration(time, step), toX(time) + 4, labelY, 110, FAINT);
  }
}

// What each section that can be searched does with a text, by the section's title.
const searches = new Map();

function searchBox(parent, title, placeholder, onText) {
  const box = Object.assign(add(parent, "input"), { type: "search", placeholder });
  box.setAttribute("aria-label", placeholder);
  box.oninput = () => onText(box.value.toLowerCase());
  searches.set(title, (text, isExact) => {
    box.value = text;
    onText(text.toLowerCase(), isExact);
    box.scrollIntoView({ block: "center" });
  });
  return box;
}

// A row's first cell can lead to another section, which is then searched for that cell's text.
function table(parent, { title, columns, isText, rows, isSearchable, leadsTo }) {
  const MOST_SHOWN = 500;
  const bar = add(parent, "div"), element = add(add(parent, "div", "", "rows"), "table");

  const addLine = (tag, cells) => {
    const line = add(element, "tr");
    return cells.map((cell, i) => add(line, tag, cell, isText[i] ? "text" : ""));
  };
  const show = (text, isExact) => {
    const matches = (cell) => (isExact ? cell.toLowerCase() === text : cell.toLowerCase().includes(text));
    const found = rows.filter((cells) => cells.some(matches));
    const shown = isSearchable ? found.slice(0, MOST_SHOWN) : found;
    element.replaceChildren();
    addLine("th", columns);
    for (const cells of shown) {
      const [first] = addLine("td", cells);
      if (!leadsTo) continue;
      first.textContent = "";
      add(first, "button", cells[0], "link").onclick = () => searches.get(leadsTo)?.(cells[0], true);
    }
    if (count) count.textContent = `${shown.length} of ${rows.length} rows`;
  };

  if (isSearchable) searchBox(bar, title, "Search the rows", show);
  const count = isSearchable && add(bar, "output");
  show("");
}

function showTip(event, lines) {
  const tip = document.getElementById("tip");
  tip.hidden = !lines;
  if (!lines) return;
  tip.textContent = lines.join("\n");
  tip.style.left = `${Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20)}px`;
  tip.style.top = `${event.clientY + 14}px`;
}

// A dot for each of [name, share, verdict], on a logarithmic axis. A share of null has no bound.
function errors(parent, { rows, tolerance }) {
  const LEFT = 70, TOP = 14, HEIGHT = 280, BASE = HEIGHT - 26, LEAST = -8, MOST = 1;
  const colours = { "": "#2f6fbf", follows: "#9aa4b0", drift: "#d97a00", overflow: "#c8202f" };
  const legend = add(parent, "div"), canvas = add(parent, "canvas");
  for (const [verdict, colour] of Object.entries(colours))
    add(legend, "span", verdict || "close", "key").style.borderColor = colour;

  const step = () => (canvas.clientWidth - LEFT) / rows.length;
  const toY = (share) => {
    const power = clamp(Math.log10(share ?? Infinity), LEAST, MOST);
    return BASE - ((power - LEAST) / (MOST - LEAST)) * (BASE - TOP);
  };
  const draw = () => {
    const pen = blankCanvas(canvas, HEIGHT);
    const rule = (share, colour) => {
      pen.fillStyle = colour;
      pen.fillRect(LEFT, toY(share), canvas.clientWidth, 1);
    };
    for (let power = LEAST; power <= MOST; power++) {
      const bound = { [LEAST]: "≤ ", [MOST]: "≥ " }[power] ?? "";
      rule(10 ** power, RULE);
      write(pen, `${bound}1e${power}`, 4, toY(10 ** power), LEFT - 8, FAINT);
    }
    rule(tolerance, colours.drift);
    write(pen, "Nodes, in the order in which they run. The line is the tolerance.", LEFT, HEIGHT - 8, 600, FAINT);

    for (const isCause of [false, true]) {
      rows.forEach(([, share, verdict], i) => {
        if (isCause !== (verdict === "drift" || verdict === "overflow")) return;
        Object.assign(pen, { fillStyle: colours[verdict] }).beginPath();
        pen.arc(LEFT + (i + 0.5) * step(), toY(share), isCause ? 5 : 2.5, 0, 2 * Math.PI);
        pen.fill();
      });
    }
  };

  const rowAt = (event) => {
    const distance = ([, share], i) =>
      Math.hypot(LEFT + (i + 0.5) * step() - event.offsetX, toY(share) - event.offsetY);
    const distances = rows.map(distance), least = distances.reduce((a, b) => Math.min(a, b));
    return least < 12 ? rows[distances.indexOf(least)] : undefined;
  };
  canvas.onpointermove = (event) => {
    const row = rowAt(event);
    showTip(event, row && [row[0], `${row[1]?.toPrecision(3) ?? "without bound"} ${row[2]}`]);
  };
  canvas.onpointerleave = (event) => showTip(event);
  canvas.onclick = (event) => rowAt(event) && searches.get("Nodes")(rowAt(event)[0], true);
  new ResizeObserver(draw).observe(parent);
}

function chart(parent, { series, span }) {
  const LEFT = 70, HEIGHT = 190, BASE = HEIGHT - 22;
  const colour = (i) => `hsl(${(210 + i * 137) % 360} 65% 42%)`;
  const legend = add(parent, "div"), canvas = add(parent, "canvas");
  series.forEach(({ name }, i) => (add(legend, "span", name, "key").style.borderColor = colour(i)));
  const values = series.flatMap(({ points }) => points.map(([, value]) => value));
  const low = Math.min(0, ...values), high = Math.max(0, ...values) * 1.08 || 1;

  const draw = () => {
    const pen = blankCanvas(canvas, HEIGHT);
    const toX = (time) => LEFT + (time / (span || 1)) * (canvas.clientWidth - LEFT - 2);
    const toY = (value) => BASE * (1 - (value - low) / (high - low));
    drawTimeAxis(pen, 0, span || 1, toX, HEIGHT - 10, HEIGHT);

    for (const value of ticks(low, high, 5).values) {
      pen.fillStyle = RULE;
      pen.fillRect(LEFT, toY(value), canvas.clientWidth, 1);
      write(pen, `${+value.toPrecision(6)}`, 4, Math.max(7, toY(value)), LEFT - 8, FAINT);
    }

    series.forEach(({ points }, i) => {
      Object.assign(pen, { strokeStyle: colour(i), lineWidth: 1.5 }).beginPath();
      pen.moveTo(toX(points[0][0]), toY(0));
      points.forEach(([time, value], p) => {
        pen.lineTo(toX(time), toY(value));
        pen.lineTo(toX(points[p + 1]?.[0] ?? span), toY(value));
      });
      pen.stroke();
    });
  };
  new ResizeObserver(draw).observe(parent);
}

class TimelineView {
  static LEFT = 210;
  static ROW = 20;

  constructor(parent, { title, rows, texts, span, hidden }) {
    Object.assign(this, { texts, span: Math.max(span, 10), lines: [{ name: "", slices: [] }] });
    this.colours = texts.map((text) => {
      const hue = [...text].reduce((hash, c) => (hash * 31 + c.codePointAt(0)) % 359, 7);
      return /wait|Free/.test(text) ? "#d9dde3" : `hsl(${hue} 62% 76%)`;
    });
    rows.forEach((row, i) => {
      if (row.group !== rows[i - 1]?.group) this.lines.push({ heading: row.group, slices: [] });
      this.lines.push(row);
    });

    const bar = add(parent, "div");
    add(bar, "button", "Zoom in").onclick = () => this.zoom(0.5, 0.5);
    add(bar, "button", "Zoom out").onclick = () => this.zoom(2, 0.5);
    add(bar, "button", "Show all").onclick = () => this.show(0, this.span);
    this.range = add(bar, "output");
    add(bar, "span", " · Ctrl and the wheel zoom, dragging pans, a click selects, a double click fits.", "hint");

    const finder = add(parent, "div");
    const box = searchBox(finder, title, "Search names, types and shapes", (...args) => this.search(...args));
    box.onkeydown = (event) => {
      if (event.key === "Enter") this.visitMatch(event.shiftKey ? -1 : 1);
    };
    add(finder, "button", "Previous").onclick = () => this.visitMatch(-1);
    add(finder, "button", "Next").onclick = () => this.visitMatch(1);
    this.tally = add(finder, "output", "", "matches");
    if (hidden) add(parent, "p", `${hidden} more rows are only in the JSON timeline.`, "hint");

    this.canvas = add(add(parent, "div", "", "scroll"), "canvas");
    this.panel = add(parent, "dl", "", "selection");
    this.listen();
    this.show(0, this.span);
    new ResizeObserver(() => this.draw()).observe(parent);
  }

  get width() {
    return this.canvas.clientWidth - TimelineView.LEFT;
  }

  listen() {
    this.canvas.onwheel = (event) => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      this.zoom(1.005 ** event.deltaY, (event.offsetX - TimelineView.LEFT) / this.width);
    };

    this.canvas.onpointermove = (event) => {
      if (event.buttons) this.show(this.from - (event.movementX / this.width) * this.size, this.size);
      const slice = this.sliceAt(event);
      showTip(event, slice && this.describe(slice).map((field, i) => (i ? field.join(": ") : field[1])));
    };
    this.canvas.onpointerleave = (event) => showTip(event);
    this.canvas.onclick = (event) => this.sliceAt(event) && this.select(this.sliceAt(event));
    this.canvas.ondblclick = (event) => this.fit(this.sliceAt(event) ?? [0, this.span]);
  }

  // Pairs of a label and a text. Details that were cut short are no longer JSON.
  describe([start, end, name, details]) {
    let fields;
    try {
      fields = JSON.parse(this.texts[details]);
    } catch {
      fields = { Details: this.texts[details] };
    }
    const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value));
    return [
      [fields["OP Type"] ? "Node" : "Name", this.texts[name]],
      ["Duration", duration(end - start)],
      ...Object.entries(fields).map(([label, value]) => [label, asText(value)]),
    ];
  }

  select(slice) {
    this.selected = slice;
    this.panel.replaceChildren();
    for (const [label, text] of this.describe(slice)) {
      add(this.panel, "dt", label);
      add(this.panel, "dd", text);
    }
    this.draw();
  }

  fit([start, end]) {
    this.show(start - (end - start) / 10, (end - start) * 1.2);
  }

  // An exact search is for a name, and goes to its first slice.
  search(text, isExact) {
    const hits = this.texts.map((t) => (isExact ? t.toLowerCase() === text : t.toLowerCase().includes(text)));
    this.isMatch = text ? ([, , name, details]) => hits[name] || hits[details] : undefined;
    this.matches = this.lines
      .flatMap(({ slices }, line) => slices.filter((s) => this.isMatch?.(s)).map((slice) => ({ slice, line })))
      .sort((a, b) => a.slice[0] - b.slice[0]);
    this.position = undefined;
    this.tally.textContent = text ? `${this.matches.length} found` : "";
    if (isExact) this.visitMatch(1);
    this.draw();
  }

  visitMatch(step) {
    const count = this.matches?.length;
    if (!count) return;
    const from = this.position ?? (step > 0 ? -1 : 0);
    this.position = (from + step + count) % count;
    const { slice, line } = this.matches[this.position];
    this.tally.textContent = `${this.position + 1} of ${count}`;
    this.canvas.parentElement.scrollTop = (line - 4) * TimelineView.ROW;
    this.fit(slice);
    this.select(slice);
  }

  sliceAt({ offsetX, offsetY }) {
    const pixel = this.size / this.width, time = this.from + (offsetX - TimelineView.LEFT) * pixel;
    const slices = this.lines[Math.floor(offsetY / TimelineView.ROW)]?.slices ?? [];
    const within = (slack) => slices.find(([start, end]) => start - slack <= time && time <= end + slack);
    return offsetX < TimelineView.LEFT ? undefined : within(0) ?? within(2 * pixel);
  }

  zoom(factor, pivot) {
    this.show(this.from + this.size * pivot * (1 - factor), this.size * factor);
  }

  show(from, size) {
    this.size = clamp(size, 10, this.span);
    this.from = clamp(from, 0, this.span - this.size);
    this.range.textContent = `${duration(this.size)} from ${duration(this.from, this.size / 100)}`;
    this.draw();
  }

  draw() {
    const { LEFT, ROW } = TimelineView, height = this.lines.length * ROW + 4;
    const pen = blankCanvas(this.canvas, height), width = this.width, to = this.from + this.size;
    const toX = (time) => LEFT + clamp((time - this.from) / this.size, 0, 1) * width;
    drawTimeAxis(pen, this.from, to, toX, ROW / 2, height);

    this.lines.forEach(({ heading, name, slices }, i) => {
      const top = i * ROW, middle = top + ROW / 2;
      pen.fillStyle = "#eef1f5";
      if (heading) pen.fillRect(0, top, LEFT + width, ROW - 1);
      write(pen, heading ?? name, heading ? 6 : 18, middle, heading ? width : LEFT - 24, INK);

      let drawnTo = 0;
      for (const slice of slices) {
        const [start, end, text] = slice, isMatch = this.isMatch?.(slice);
        const left = toX(start), right = Math.max(toX(end), left + 1);
        if (end < this.from || start > to || (right < drawnTo + 0.5 && !isMatch)) continue;
        pen.fillStyle = !this.isMatch ? this.colours[text] : isMatch ? "#ffc94d" : "#eceff3";
        pen.fillRect(left, top + 1, Math.max(1, right - left - 0.5), ROW - 2);
        if (slice === this.selected) pen.strokeRect(left, top + 1, right - left, ROW - 2);
        if (right - left > 24) write(pen, this.texts[text], left + 3, middle, right - left - 6, INK);
        drawnTo = right;
      }
    });
  }
}

const content = JSON.parse(document.getElementById("content").textContent);
const painters = { table, chart, errors, timeline: (parent, data) => new TimelineView(parent, data) };
document.title = add(document.body, "h1", content.title).textContent;
for (const note of content.notes) add(document.body, "p", note, "note");
for (const data of content.sections) {
  const section = add(document.body, "section", "", data.kind);
  add(section, "h2", data.title);
  if ((data.rows ?? data.series).length) painters[data.kind](section, data);
  else add(section, "p", data.ifEmpty ?? "Nothing was recorded.", "hint");
}
