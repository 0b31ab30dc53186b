"use strict";
// Each pass is a list of frames, one for each step. A frame has text (title, subtitle, remarks,
// cards), and says what changes in the drawing: the `active` box, its `targets` and `edges`, the
// rows with new `totals`, which inputs are `waiting` for more gradients, and the size of the input
// `gradients` that the reader can follow.
const $ = (id) => document.getElementById(id);
const { name, passes, labels } = JSON.parse($("data").textContent);
const drawings = [...$("graphs").content.children].map((svg) => document.importNode(svg, true));
const FONT_SIZE = 14; // Of the drawing, at a scale of 1.
const LEAST_GRAPH = 16; // The height in rem that a step's text leaves for the graph.

let svg, boxes, edges, rows, scale, scrolls; // The drawing that is shown, and its parts.
let pass, wordiest, now = 0, timer = null;
let zoomed = null; // Null until the reader chooses: then zoom only if the text would be too small.
let followed = "", gradientsOf = new Map(); // By tensor: the step and the size of each gradient.

const lastStep = () => pass.frames.length - 1;
const rect = (element) => element.getBoundingClientRect();
const rem = () => parseFloat(getComputedStyle(document.documentElement).fontSize);

function add(parent, tag, text = "", className = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text, className }));
}

// Each row of a matrix is a block, so that lines break between rows if they can.
function write(element, text) {
  element.replaceChildren();
  text.split(/(\[+[-+.\deinfa ]*\]+)/).forEach((part, i) => add(element, "span", part, i % 2 ? "row" : ""));
}

// A frame holds only what it changes, so the state at any step is that of the frames up to it.
function paintGraph(frame) {
  const totals = {}, waiting = new Map(), reached = new Set(), passed = new Set();
  let followedBox = null;
  for (const past of pass.frames.slice(0, now + 1)) {
    Object.assign(totals, past.totals);
    for (const [box, input, waits] of past.waiting ?? []) {
      if (waits) waiting.set(input, box); else waiting.delete(input);
      if (input === followed) followedBox = box;
    }
    for (const i of [past.active, ...(past.targets ?? [])]) reached.add(i);
    for (const i of past.edges ?? []) passed.add(i);
  }
  const going = now < lastStep(), waits = new Set(waiting.values());
  const mark = (elements, className, test) =>
    elements.forEach((element, i) => element.classList.toggle(className, Boolean(test(i))));
  mark(boxes, "ahead", (i) => going && !reached.has(i));
  mark(boxes, "active", (i) => i === frame.active);
  mark(boxes, "target", (i) => frame.targets?.includes(i) && i !== frame.active);
  mark(boxes, "waiting", (i) => going && waits.has(i) && i !== frame.active);
  mark(boxes, "followed", (i) => i === followedBox);
  mark(edges, "ahead", (i) => going && !passed.has(i));
  mark(edges, "active", (i) => frame.edges?.includes(i));
  mark(rows, "changed", (i) => frame.totals?.[i]);
  rows.forEach((row, i) => {
    const label = row.previousElementSibling, [text, width] = labels[i][pass.forward ? 1 : 0];
    label.textContent = text;
    if (width) label.setAttribute("textLength", width);
    [...row.children].forEach((line, k) => {
      line.textContent = (totals[i]?.[k] ?? "").replaceAll("  ", "\u00a0\u00a0");
    });
  });
}

function paintText(frame) {
  $("title").textContent = frame.title;
  write($("subtitle"), frame.subtitle);
  $("remarks").replaceChildren();
  for (const remark of frame.remarks ?? []) add($("remarks"), "p", remark);
  $("cards").replaceChildren();
  for (const { title, to, note, kind = "", rows = [], code } of frame.cards) {
    const card = add($("cards"), "div", "", `card ${kind} ${to === followed ? "followed" : ""}`);
    if (title) add(add(card, "h2", title), "small", note);
    if (code) add(card, "pre", code);
    const list = add(card, "dl");
    for (const [label, text] of rows) {
      add(list, "dt", label);
      const isResult = !kind && (label === "gives" || label === "total");
      write(add(list, "dd", "", isResult ? "result" : text.includes("\n") ? "long" : ""), text);
    }
  }
  // Nobody scrolls during a lecture, so a step with much to say gets smaller type, up to a point.
  for (let percent = 100; percent * rem() >= 1180; percent -= 5) {
    for (const part of $("words").children) part.style.zoom = `${percent}%`;
    if (!textOverflow()) break;
  }
  $("words").scrollTop = 0;
}

const textOverflow = () => Math.max(0, $("words").scrollHeight - $("words").clientHeight);

// Following one tensor.

function chooseTensor(tensor) {
  followed = gradientsOf.has(tensor) ? tensor : "";
  $("follow").value = followed;
  $("following").hidden = !followed;
  const gradients = gradientsOf.get(followed) ?? [];
  const sizes = gradients.map(({ size }) => Number(size) || 0);
  const largest = sizes.reduce((a, b) => Math.max(a, b), Number.MIN_VALUE);
  $("bars").replaceChildren();
  $("bars").className = sizes.length <= 60 ? "few" : "";
  for (const size of sizes) add($("bars"), "div").style.height = `${(100 * size) / largest}%`;
}

function paintFollowed() {
  const gradients = gradientsOf.get(followed) ?? [], i = gradients.findLastIndex(({ step }) => step === now);
  [...$("bars").children].forEach((bar, k) => bar.classList.toggle("now", gradients[k].step === now));
  const count = `${gradients.length} ${gradients.length === 1 ? "gradient" : "gradients"}`;
  $("position").textContent = i < 0 ? count : `gradient ${i + 1} of ${gradients.length}`;
  $("earlier").disabled = !gradientStep(-1);
  $("later").disabled = !gradientStep(1);
}

function gradientStep(direction) {
  const steps = (gradientsOf.get(followed) ?? []).map(({ step }) => step);
  return direction > 0 ? steps.find((step) => step > now) : steps.findLast((step) => step < now);
}

// Fitting the drawing to the screen.

// Give the text below the graph the height that these steps need, as far as that leaves room for
// the graph. Returns whether they all fit.
function makeRoomForText(frames) {
  const beside = document.body.matches(".beside");
  document.body.style.removeProperty("--words");
  let whole = true;
  for (const frame of frames) {
    paintText(frame);
    if (!textOverflow()) continue;
    const spare = Math.max(0, rect($("graph")).height - LEAST_GRAPH * rem()), needed = textOverflow() + rem();
    if (!beside) document.body.style.setProperty("--words", `${rect($("words")).height + Math.min(needed, spare)}px`);
    paintText(frame);
    whole &&= !textOverflow();
  }
  return whole;
}

// Try each drawing with the text below it and beside it. Of the layouts that show each step's text
// whole, keep the one that shows the most of the graph at a readable size and, among equals, the largest.
function arrange() {
  const readable = Math.max(12, 0.7 * rem()) / FONT_SIZE, options = [];
  $("dock").replaceChildren();
  $("graph").replaceChildren();
  for (const beside of innerWidth > Math.max(innerHeight, 600) ? [true, false] : [false]) {
    document.body.classList.toggle("beside", beside);
    const whole = makeRoomForText(wordiest);
    const room = rect($("graph"));
    for (const drawing of drawings) {
      const { width, height } = drawing.viewBox.baseVal;
      const across = (room.width - 1) / width, down = (room.height - 1) / height;
      const seen = Math.min(1, across / readable) * Math.min(1, down / readable);
      options.push({ beside, whole, drawing, seen, fit: Math.min(across, down, (1.5 * rem()) / FONT_SIZE) });
    }
  }
  const [best] = options.sort((a, b) =>
    b.whole - a.whole || (zoomed === false ? 0 : b.seen - a.seen) || b.fit - a.fit || a.beside - b.beside);
  const close = zoomed ?? best.fit < readable;
  scale = close ? Math.max(readable, zoomed ? 1.3 * best.fit : 0) : best.fit;
  svg = best.drawing;
  [boxes, edges, rows] = [".box", ".edge", ".gradient"].map((s) => [...svg.querySelectorAll(s)]);
  const { width, height } = svg.viewBox.baseVal;
  svg.style.cssText = `width: ${width * scale}px; height: ${height * scale}px`;
  document.body.classList.toggle("beside", best.beside);
  makeRoomForText(wordiest);
  $("graph").append(svg);
  scrolls = close;
  $("zoom").textContent = close ? "Fit" : "Zoom";
}

// Scroll to the active box, and to as many of its targets as fit. Copy the others to the dock,
// a strip below the graph. Returns whether all of them can be seen.
function bringIntoView(frame) {
  const [first, ...others] = [...new Set([frame.active, ...(frame.targets ?? [])])].flatMap((i) => boxes[i] ?? []);
  if (!first) return true;
  let all = true;
  const waiting = others.sort((a, b) => b.matches(".followed") - a.matches(".followed"));
  // Each copy takes some of the room, which may push another target out of view.
  for (let turn = 0; turn < 8 && frame.active !== undefined; turn++) {
    const [far] = scrollAround(first, waiting);
    if (!far) break;
    waiting.splice(waiting.indexOf(far), 1);
    const copy = $("dock").appendChild(copyOf(far));
    if ($("graph").clientHeight < rect(first).height + rem()) { copy.remove(); all = false; }
  }
  return !scrollAround(first, waiting).length && all;
}

// Show a step's text and its boxes. If the graph scrolls anyway, the text gets the height that it
// needs, unless that alone would push one of the boxes out of view.
function shareRoom(frame) {
  const share = (grow) => {
    $("dock").replaceChildren();
    if (scrolls) makeRoomForText(grow ? [frame] : []);
    paintText(frame);
    return bringIntoView(frame);
  };
  if (!share(true) && scrolls && !share(false)) share(true);
}

// Scroll so that `first` and as many of `others` as possible are in view. Returns the rest.
function scrollAround(first, others) {
  const graph = $("graph"), view = rect(graph);
  let { left, right, top, bottom } = rect(first);
  const outside = others.filter((box) => {
    const next = rect(box);
    const around = [Math.min(left, next.left), Math.max(right, next.right),
                    Math.min(top, next.top), Math.max(bottom, next.bottom)];
    if (around[1] - around[0] > graph.clientWidth - 2 || around[3] - around[2] > graph.clientHeight - 2) return true;
    [left, right, top, bottom] = around;
    return false;
  });
  // Not scrollIntoView, which would also scroll a notebook around this page.
  // A box that is too large shows its top left corner, where its values are.
  graph.scrollBy(Math.min(left, (left + right - graph.clientWidth) / 2) - view.left,
                 Math.min(top, (top + bottom - graph.clientHeight) / 2) - view.top);
  return outside;
}

function copyOf(box) {
  const { width, height } = box.querySelector(".outline").getBBox();
  const frame = svg.cloneNode(), ink = svg.querySelector(".ink").cloneNode();
  frame.setAttribute("viewBox", `-2 -2 ${width + 4} ${height + 4}`);
  frame.style.cssText = `width: ${(width + 4) * scale}px; height: ${(height + 4) * scale}px`;
  frame.appendChild(ink).appendChild(box.cloneNode(true)).removeAttribute("transform");
  return frame;
}

// Moving through a pass.

function show(step) {
  now = Math.max(0, Math.min(lastStep(), step));
  const frame = pass.frames[now], done = now === lastStep();
  paintGraph(frame);
  paintFollowed();
  shareRoom(frame);
  $("slider").value = now;
  $("counter").textContent = now === 0 ? "start" : done ? "done" : `step ${now} of ${lastStep() - 1}`;
  $("first").disabled = $("back").disabled = now === 0;
  $("next").disabled = $("last").disabled = done;
  remember();
}

function openPass(index, step, tensor) {
  pass = passes[index] ?? passes[0];
  $("pass").selectedIndex = passes.indexOf(pass);
  document.body.classList.toggle("forward", Boolean(pass.forward));
  document.title = `${pass.forward ? "Forward mode to" : "Backward pass from"} ${name}`;
  $("slider").max = lastStep();
  const lengths = new Map(pass.frames.map((x) => [x, JSON.stringify([x.title, x.subtitle, x.remarks, x.cards]).length]));
  wordiest = [...lengths.keys()].sort((a, b) => lengths.get(b) - lengths.get(a)).slice(0, 12);
  gradientsOf = new Map();
  pass.frames.forEach((frame, step) => {
    for (const [to, size] of frame.gradients ?? []) {
      if (!gradientsOf.has(to)) gradientsOf.set(to, []);
      gradientsOf.get(to).push({ step, size });
    }
  });
  const names = [...gradientsOf.keys()].sort((a, b) => gradientsOf.get(b).length - gradientsOf.get(a).length);
  $("follow").length = 1;
  for (const to of names.slice(0, 1000)) $("follow").add(new Option(to, to));
  $("follow").hidden = !names.length;
  chooseTensor(tensor);
  arrange();
  go(step);
}

// The URL holds the current step, so that a reload keeps it. A notebook's iframe has no URL.
function remember() {
  if (location.protocol === "about:") return;
  const place = { pass: passes.indexOf(pass), step: now, ...(followed && { follow: followed }) };
  try {
    history.replaceState(null, "", `#${new URLSearchParams(place)}`);
  } catch {} // Some browsers refuse when it changes many times a second.
}

function recall() {
  const place = new URLSearchParams(location.hash.slice(1));
  openPass(place.get("pass") | 0, place.get("step") | 0, place.get("follow"));
}

function play(on) {
  clearInterval(timer);
  if (on && now === lastStep()) show(0);
  timer = on ? setInterval(() => { show(now + 1); if (now === lastStep()) play(false); }, 1500) : null;
  $("play").textContent = on ? "Pause" : "Play";
}

function go(step) {
  play(false);
  show(step);
}

function nameOtherTheme() {
  const chosen = document.documentElement.style.colorScheme;
  $("theme").textContent = (chosen ? chosen === "dark" : prefersDark.matches) ? "Light" : "Dark";
}

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const redraw = () => { arrange(); show(now); };
const actions = {
  first: () => go(0), back: () => go(now - 1), next: () => go(now + 1), last: () => go(lastStep()),
  earlier: () => go(gradientStep(-1) ?? now), later: () => go(gradientStep(1) ?? now),
  play: () => play(timer === null),
  zoom: () => { zoomed = $("zoom").textContent === "Zoom"; redraw(); },
  theme: () => {
    document.documentElement.style.colorScheme = $("theme").textContent.toLowerCase();
    nameOtherTheme();
  },
};
const keys = {
  Home: "first", ArrowLeft: "back", PageUp: "back", ArrowRight: "next", PageDown: "next",
  " ": "next", End: "last", "[": "earlier", "]": "later", p: "play", z: "zoom", t: "theme",
};
for (const [id, action] of Object.entries(actions)) $(id).onclick = action;
$("slider").oninput = (event) => go(Number(event.target.value));
$("pass").onchange = (event) => openPass(event.target.selectedIndex, 0, "");
$("follow").onchange = (event) => {
  chooseTensor(event.target.value);
  arrange();
  go(gradientsOf.get(followed)?.[0].step ?? now);
};
$("bars").onclick = (event) => {
  const gradients = gradientsOf.get(followed), { left, width } = rect($("bars"));
  go(gradients[Math.floor(((event.clientX - left) / width) * gradients.length)]?.step ?? now);
};
prefersDark.onchange = nameOtherTheme;
// In JupyterLab the frame may get its size after this has run, and with no resize event.
new ResizeObserver(redraw).observe(document.documentElement);
addEventListener("hashchange", recall);
addEventListener("keydown", (event) => {
  const action = keys[event.key] ?? keys[event.key.toLowerCase()];
  const theirs = event.key === " " && event.target.matches("button, select");
  if (!action || theirs || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  actions[action]();
});

for (const { label } of passes) $("pass").add(new Option(label));
nameOtherTheme();
recall();
