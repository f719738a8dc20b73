const figures = [...document.querySelectorAll("figure")];
const boxOf = (figure) => figure.querySelector(".chart");
/* The charts of the past zoom together. One with the coming forecast keeps its own view. */
const isOutlook = (figure) => charts[figure.dataset.chart][0].layout.meta.narrow;
const linked = figures.filter((figure) => figure.querySelector(".zoom") && !isOutlook(figure)).map(boxOf);
const HOUR = 3600e3;
/* Plotly reads a number as a moment in the reader's own zone, and text as it stands. */
const stamp = (moment) => new Date(moment).toISOString().slice(0, 16);
const moment = (text) => Date.parse(text.length > 10 ? `${text.replace(" ", "T")}Z` : text);
let bytes, view;

/* Undoes packing.py. */
function column({ $offset, length, scale, minutes, texts }) {
  const values = new Array(length);
  for (let at = 0, whole = 0; at < length; at++) {
    let zigzag = 0;
    for (let plane = 0; plane < 4; plane++) zigzag |= bytes[$offset + plane * length + at] << (8 * plane);
    whole = (whole + ((zigzag >>> 1) ^ -(zigzag & 1))) | 0;
    values[at] = minutes ? stamp(whole * 60e3) : texts ? texts[whole] : whole === -(2 ** 31) ? NaN : whole / scale;
  }
  return values;
}
function unpacked(value, known = new Map()) {
  if (value === null || typeof value !== "object") return value;
  if (Array.isArray(value)) return value.map((item) => unpacked(item, known));
  if (value.$columns) {
    const columns = unpacked(value.$columns, known);
    return columns[0].map((_, row) => columns.map((one) => one[row]));
  }
  if (value.$offset === undefined) return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, unpacked(item, known)]));
  const key = JSON.stringify(value);
  if (!known.has(key)) known.set(key, column(value));
  return known.get(key);
}

function draw(figure) {
  const box = boxOf(figure), chosen = figure.querySelector("select")?.selectedIndex ?? 0;
  const { data, layout } = unpacked(charts[figure.dataset.chart][chosen]);
  figure.querySelector("figcaption").textContent = new DOMParser().parseFromString(layout.title.text, "text/html").body.textContent;
  delete layout.title;
  layout.margin = { l: 10, r: 12, t: 12, b: 10 };
  layout.dragmode = layout.xaxis.fixedrange ? false : "zoom";
  /* A phone has room for little more than the forecast itself. */
  if (box.clientWidth < 500) {
    if (layout.meta.narrow) layout.xaxis.range = layout.meta.narrow;
    layout.legend.font = { size: 10 };
  }
  if (view && linked.includes(box)) layout.xaxis.range = [...view];
  return Plotly.react(box, data, layout, { responsive: true, displayModeBar: false, showTips: false, doubleClick: "autosize" });
}
/* The style sheet keeps fingers from plotly, which takes one tap for a double click and so resets the zoom. */
function tap(box, { clientX, clientY }) {
  const area = box.querySelector(".nsewdrag").getBoundingClientRect();
  if (clientY < area.top || clientY > area.bottom) Plotly.Fx.unhover(box);
  else Plotly.Fx.hover(box, { xpx: clientX - area.left, ypx: clientY - area.top });
}
function zoom(range) {
  view = [...range];
  for (const box of linked) {
    if (String(box.layout.xaxis.range) !== String(view)) Plotly.relayout(box, { "xaxis.range": [...view] });
  }
}
function press(box, { move = 0, scale }) {
  const { x } = box.data.at(-1), [first, last] = [x[0], x.at(-1)].map(moment);
  const [from, to] = box.layout.xaxis.range.map(moment), whole = Math.max(last - first, HOUR);
  const span = move || scale ? Math.min(Math.max((to - from) * (scale ?? 1), 2 * HOUR), whole) : whole;
  /* At the end of the chart, zooming keeps the end in view. */
  const end = to >= last && !move ? last : (from + to + span) / 2 + move * span;
  const start = Math.min(Math.max(end - span, first), first + whole - span);
  const range = [stamp(start), stamp(start + span)];
  if (linked.includes(box)) zoom(range);
  else Plotly.relayout(box, { "xaxis.range": range });
}

async function start() {
  if (!window.Plotly) {
    for (const figure of figures) boxOf(figure).outerHTML = "<p>This chart needs plotly.min.js from the fleet's folder.</p>";
    return;
  }
  const deflated = new Blob([Uint8Array.from(atob(packedArrays), (letter) => letter.charCodeAt(0))]);
  bytes = new Uint8Array(await new Response(deflated.stream().pipeThrough(new DecompressionStream("deflate"))).arrayBuffer());
  for (const figure of figures) {
    const box = boxOf(figure);
    await draw(figure);
    figure.querySelector("select")?.addEventListener("change", () => draw(figure));
    if (matchMedia("(pointer: coarse)").matches) box.onclick = (event) => tap(box, event);
    for (const button of figure.querySelectorAll(".zoom button")) button.onclick = () => press(box, button.dataset);
    if (!linked.includes(box)) continue;
    view ??= [...box.layout.xaxis.range];
    box.on("plotly_relayout", () => zoom(box.layout.xaxis.range));
  }
  for (const button of document.querySelectorAll(".day")) {
    button.onclick = () => {
      zoom([-12, 36].map((hours) => stamp(moment(button.textContent) + hours * HOUR)));
      linked[0].closest("figure").scrollIntoView();
    };
  }
  const resize = (width) => figures.forEach((figure) => Plotly.relayout(boxOf(figure), { width, autosize: !width }));
  addEventListener("beforeprint", () => resize(680));
  addEventListener("afterprint", () => resize(null));
  document.body.dataset.drawn = "";
}
start();
