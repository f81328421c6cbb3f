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

function table(parent, { columns, isText, rows }) {
  const element = add(parent, "table");
  [columns, ...rows].forEach((cells, row) => {
    const line = add(element, "tr");
    cells.forEach((cell, i) => add(line, row ? "td" : "th", cell, isText[i] ? "text" : ""));
  });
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

  constructor(parent, { rows, texts, span, hidden }) {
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
    add(bar, "span", " · Ctrl and the wheel zoom, dragging pans, a double click fits a slice.", "hint");
    if (hidden) add(parent, "p", `${hidden} more rows are only in the JSON timeline.`, "hint");

    this.canvas = add(add(parent, "div", "", "scroll"), "canvas");
    this.listen();
    this.show(0, this.span);
    new ResizeObserver(() => this.draw()).observe(parent);
  }

  get width() {
    return this.canvas.clientWidth - TimelineView.LEFT;
  }

  listen() {
    const tip = document.getElementById("tip");
    this.canvas.onwheel = (event) => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      this.zoom(1.005 ** event.deltaY, (event.offsetX - TimelineView.LEFT) / this.width);
    };

    this.canvas.onpointermove = (event) => {
      if (event.buttons) this.show(this.from - (event.movementX / this.width) * this.size, this.size);
      const slice = this.sliceAt(event);
      tip.hidden = !slice;
      if (!slice) return;

      const [start, end, name, details] = slice;
      const lines = [this.texts[name], duration(end - start)];
      if (this.texts[details] !== "{}") lines.push(this.texts[details]);
      tip.textContent = lines.join("\n");
      tip.style.left = `${Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20)}px`;
      tip.style.top = `${event.clientY + 14}px`;
    };
    this.canvas.onpointerleave = () => (tip.hidden = true);

    this.canvas.ondblclick = (event) => {
      const [start, end] = this.sliceAt(event) ?? [0, this.span];
      this.show(start - (end - start) / 10, (end - start) * 1.2);
    };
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
      for (const [start, end, text] of slices) {
        const left = toX(start), right = Math.max(toX(end), left + 1);
        if (end < this.from || start > to || right < drawnTo + 0.5) continue;
        pen.fillStyle = this.colours[text];
        pen.fillRect(left, top + 1, Math.max(1, right - left - 0.5), ROW - 2);
        if (right - left > 24) write(pen, this.texts[text], left + 3, middle, right - left - 6, INK);
        drawnTo = right;
      }
    });
  }
}

const content = JSON.parse(document.getElementById("content").textContent);
const painters = { table, chart, timeline: (parent, data) => new TimelineView(parent, data) };
document.title = add(document.body, "h1", content.title).textContent;
for (const note of content.notes) add(document.body, "p", note, "note");
for (const data of content.sections) {
  const section = add(document.body, "section", "", data.kind);
  add(section, "h2", data.title);
  if ((data.rows ?? data.series).length) painters[data.kind](section, data);
  else add(section, "p", "Nothing was recorded.", "hint");
}
