// The run against time: novelty, alarms, states, labels, signals and spikes.

const SHOWN_AT_FIRST = 4;
const TICKS_AROUND_A_MOMENT = 150;
const NAMED_BANDS = 20;
const SPIKES_A_PIXEL = 4;
const PALETTE = ["#4e79a7", "#f28e2b", "#59a14f", "#b07aa1", "#76b7b2", "#edc948", "#9c755f", "#ff9da7"];
const RED = "#f5c6c6", AMBER = "#fbe7b2", VIOLET = "#ddd0f0", GREY = "rgba(120,128,140,0.13)", OTHER = "#c5cbd6";
const colourOf = id => PALETTE[id] ?? `hsl(${Math.round(id * 137.5) % 360}, 45%, ${35 + (id % 3) * 17}%)`;

const plot = document.getElementById("plot");
const alarmEdges = unpack(data.alarms, Float64Array), unfamiliarEdges = unpack(data.unfamiliar, Float64Array);
const blindEdges = unpack(data.blind, Float64Array);
let shown = new Set(data.ranking.slice(0, SHOWN_AT_FIRST));
let view = whole, marked = null, columns = [];

const pixelSpan = () => (view[1] - view[0]) / Math.max(300, plot.clientWidth);

// The points in view, and one more on each side, as a [first, end] of them for each pixel.
// Drawing costs by the point, so each panel is given only what shows, and again after a zoom.
function pixelColumns() {
  const first = Math.max(0, time.findIndex(t => t >= view[0]) - 1), columns = [], width = pixelSpan();
  for (let start = first, i = first + 1; start < time.length; i++) {
    if (i === time.length || time[i] - time[start] >= width || start === first || time[i] > view[1]) {
      columns.push([start, i]);
      if (time[start] > view[1]) break;
      start = i;
    }
  }
  return columns;
}

// The places of each pixel's lowest and highest value, so that no peak is lost.
function extremes(values) {
  return columns.flatMap(([first, end]) => {
    let low = first, high = first;
    for (let i = first + 1; i < end; i++) {
      if (values[i] < values[low] || Number.isNaN(values[low])) low = i;
      if (values[i] > values[high] || Number.isNaN(values[high])) high = i;
    }
    return low === high ? [low] : [Math.min(low, high), Math.max(low, high)];
  });
}

function curve(name, values, color, scale = value => value) {
  const places = extremes(values), customdata = places.map(i => values[i]);
  return {
    name, x: places.map(i => time[i]), y: customdata.map(scale), customdata,
    mode: "lines", line: { color, width: 1 }, hovertemplate: "%{customdata:.6g}",
  };
}

function bands(spans, top, fillcolor, more) {
  return {
    x: spans.flatMap(([start, end]) => [start, start, end, end, start, null]),
    y: spans.flatMap(() => [0, top, top, 0, 0, null]),
    mode: "lines", fill: "toself", fillcolor, line: { width: 0 }, hoverinfo: "skip", ...more,
  };
}

// Every span in view. Those less than a pixel apart share a band, so any number draws quickly.
function spansInView(edges, [from, to]) {
  const spans = [], pixel = pixelSpan();
  for (let i = 0; i < edges.length; i += 2) {
    const start = edges[i], end = edges[i + 1];
    if (end < from || start > to) continue;
    if (spans.length && start - spans.at(-1)[1] < pixel) spans.at(-1)[1] = end;
    else spans.push([start, end]);
  }
  return spans;
}

function noveltyPanel() {
  const novelty = unpack(data.novelty);
  // One huge peak must not flatten the range around 1, where alarms are decided.
  const squeeze = Math.log1p;
  const highest = novelty.reduce((a, b) => (b > a && b < Infinity ? b : a), 2);
  const top = squeeze(highest) * 1.2;
  const ticks = [0, 1];
  for (let tick = 3; tick <= highest * 1.5; tick = tick % 3 ? tick * 3 : tick / 3 * 10) {
    if (squeeze(tick) - squeeze(ticks.at(-1)) > top / 7) ticks.push(tick);
  }
  const alarms = summary.alarms, moments = [], room = 16 * pixelSpan();
  summary.moments.forEach((moment, i) => {  // A number that would touch a higher one waits for a zoom.
    if (moments.every(other => Math.abs(other.time - moment.time) > room)) moments.push({ time: moment.time, rank: i + 1 });
  });
  const traces = [
    bands(spansInView(alarmEdges, view), top, RED, { name: "alarm", line: { width: 1, color: RED } }),
    curve("novelty", novelty, INK, squeeze),
    {
      x: alarms.map(a => a.start), y: alarms.map(() => 0), name: "alarm", mode: "markers",
      marker: { symbol: "triangle-up", color: "#d62728", size: 9 }, hoverinfo: "text",
      hovertext: alarms.map(a => plain(`${a.cause}: ${a.channels.slice(0, 3).join(", ")}`)),
    },
    {
      x: moments.map(m => m.time), y: moments.map(() => top * 0.93), text: moments.map(m => m.rank),
      mode: "text", textfont: { color: BLUE }, hoverinfo: "skip",
    },
  ];
  if (unfamiliarEdges.length) traces.unshift(bands(spansInView(unfamiliarEdges, view), top, AMBER, { name: "unfamiliar", line: { width: 1, color: AMBER } }));
  if (blindEdges.length) traces.unshift(bands(spansInView(blindEdges, view), top, VIOLET, { name: "blind", line: { width: 1, color: VIOLET } }));
  if (summary.warm_up_end) traces.unshift(bands([[whole[0], summary.warm_up_end]], top, GREY, { name: "warm-up" }));
  return { title: "Novelty", height: 130, traces, axis: { range: [0, top], tickvals: ticks.map(squeeze), ticktext: ticks.map(String) } };
}

// A strip of colour for the states or the labels. `kinds` are { id, name, share, colour }.
function strip(title, packed, kinds) {
  const common = [...kinds].sort((a, b) => b.share - a.share).slice(0, NAMED_BANDS).sort((a, b) => a.id - b.id);
  const key = kinds.length > common.length ? [...common, { name: "other", colour: OTHER }] : common;
  return { title, key, ids: unpack(packed, Int16Array) };
}

function stripPanel({ title, key, ids }) {
  const spans = new Map(key.map(kind => [kind.id, []]));
  for (const [first, end] of columns) {
    const own = ids[first] < 0 ? [] : spans.get(ids[first]) ?? spans.get(undefined), until = time[Math.min(end, time.length - 1)];
    if (own.at(-1)?.[1] === time[first]) own.at(-1)[1] = until;
    else own.push([time[first], until]);
  }
  const traces = key.map(({ id, name, colour }) => bands(spans.get(id), 1, colour, { name: plain(name), hoverinfo: "name", hoveron: "fills" }));
  return { title, height: 24, traces, axis: { range: [0, 1], showticklabels: false, showgrid: false } };
}

function signalPanel(channel) {
  const restored = text => Float64Array.from(unpack(text), value => value + data.origins[channel]);
  const signal = restored(data.signals[channel]), unit = summary.units[channel];
  const expected = restored(data.expected[channel]).map((value, i) => (Number.isNaN(signal[i]) ? NaN : value));
  return {
    title: summary.channels[channel] + (unit ? ` (${unit})` : ""), height: 95, fitted: signal,
    traces: [curve("prediction", expected, ORANGE), curve("signal", signal, BLUE)],
  };
}

function rasterPanel(packed, layer) {
  const winners = unpack(packed, Int16Array), top = winners.reduce((a, b) => Math.max(a, b)), x = [], y = [];
  for (const [first, end] of columns) {
    for (const node of [...new Set(winners.subarray(first, end))].filter(node => node >= 0).slice(0, SPIKES_A_PIXEL)) {
      x.push(time[first], time[first], null);
      y.push(node - 0.5, node + 0.5, null);
    }
  }
  return top >= 0 && {
    title: `Spikes of layer ${layer + 1} (${summary.layers[layer]}), by node`, height: 95,
    traces: [{ x, y, mode: "lines", line: { color: INK, width: 1.2, simplify: false }, hoverinfo: "skip" }],
    axis: { range: [-0.9, Math.max(7, top) + 0.9], showgrid: false },
  };
}

// The range of the signal in view. A wild early prediction must not set the scale.
function fit(values, [from, to]) {
  let low = Infinity, high = -Infinity;
  values.forEach((value, i) => {
    if (time[i] >= from && time[i] <= to && value === value) { low = Math.min(low, value); high = Math.max(high, value); }
  });
  const margin = (high - low) * 0.1 || Math.abs(high) * 0.01 || 1;
  return low <= high ? [low - margin, high + margin] : [-1, 1];
}

const states = summary.states.map(({ id, name, share }) => ({ id, share, name: name ?? `state ${id}`, colour: colourOf(id) }));
const labels = (summary.labels ?? []).map(([name, share]) => {
  const id = data.labelNames.indexOf(name);
  return { id, share, name, colour: name === "unknown" ? INK : `hsl(${Math.round(170 + id * 137.5) % 360}, 60%, 68%)` };
});
const strips = [strip("State", data.state, states), ...(labels.length ? [strip("Label", data.label, labels)] : [])];
const axisName = i => `yaxis${i ? i + 1 : ""}`;
const timeAxis = {
  anchor: "free", zeroline: false, gridcolor: "#eceef2", exponentformat: "none",
  showspikes: true, spikemode: "across", spikethickness: 1, spikedash: "solid", spikecolor: "#98a2b3",
};

// The end of a channel's name is what tells it from its neighbours.
function fitTitle(title) {
  const room = Math.max(20, Math.floor((plot.clientWidth - 60) / 6.8));
  return plain(title.length > room ? `…${title.slice(1 - room)}` : title);
}

function draw(range = view) {
  view = range;
  columns = pixelColumns();
  const signals = [...shown].sort((a, b) => a - b).map(signalPanel);
  const panels = [noveltyPanel(), ...strips.map(stripPanel), ...signals, ...data.winners.map(rasterPanel).filter(Boolean)];
  const GAP = 24, total = panels.reduce((sum, panel) => sum + panel.height + GAP, 0);
  const layout = {
    height: total + 68, margin: { l: plot.clientWidth < 600 ? 42 : 64, r: 12, t: 24, b: 44, autoexpand: false },
    font: { family: "system-ui, sans-serif", size: 12, color: INK },
    hovermode: "x", annotations: [], showlegend: false,
    // On a touch screen a drag must scroll the page, so the buttons do the zooming.
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
    shapes: marked ? [{ type: "rect", yref: "paper", x0: marked[0], x1: marked[1], y0: 0, y1: 1, fillcolor: "rgba(237,201,72,0.2)", line: { width: 0 } }] : [],
    xaxis: { ...timeAxis, range: [...range], position: 0, title: { text: summary.time_unit === "s" ? "Seconds from the start" : "Row" } },
    // The plot is taller than most screens, so the time is also written above it.
    xaxis2: { ...timeAxis, matches: "x", overlaying: "x", side: "top", position: 1, showgrid: false },
  };
  let top = total;
  const traces = panels.flatMap((panel, i) => {
    top -= GAP;
    layout[axisName(i)] = {
      domain: [(top - panel.height) / total, top / total], fixedrange: true, zeroline: false, gridcolor: "#eceef2", nticks: 5,
      range: panel.fitted && fit(panel.fitted, range), ...panel.axis,
    };
    layout.annotations.push({ text: fitTitle(panel.title), xref: "paper", yref: "paper", x: 0, y: top / total, xanchor: "left", yanchor: "bottom", showarrow: false });
    top -= panel.height;
    return panel.traces.map(trace => ({ ...trace, yaxis: axisName(i).replace("axis", "") }));
  });
  traces.push({ x: [], y: [], xaxis: "x2" });
  boxes.forEach((box, channel) => { box.checked = shown.has(channel); });
  return Plotly.react(plot, traces, layout, { responsive: true, displayModeBar: false, doubleClick: false, showTips: false });
}

// Show the time from `start` to `end`, with a margin, and put `channels` among those shown.
function goTo(start, end, margin, channels, mark = false) {
  const wanted = channels.filter(channel => channel in data.signals);
  shown = new Set([...new Set([...wanted, ...shown])].slice(0, Math.max(SHOWN_AT_FIRST, shown.size)));
  marked = mark ? [start, end] : null;
  draw([Math.max(whole[0], start - margin), Math.min(whole[1], end + margin)]);
  document.getElementById("timeline").scrollIntoView();
}

const curves = [["signal", BLUE], ["prediction", ORANGE], ["warm-up", GREY], ["unfamiliar", AMBER], ["blind", VIOLET], ["alarm", RED]].map(([name, colour]) => ({ name, colour }));
for (const { name, colour } of [...curves, ...strips.flatMap(each => each.key)]) {
  add(document.getElementById("key"), "span", {}, name).style.borderColor = colour;
}

const boxes = new Map([...data.ranking].sort((a, b) => a - b).map(channel => {
  const label = add(document.getElementById("channels"), "label");
  const box = add(label, "input", { type: "checkbox" });
  label.append(` ${summary.channels[channel]}`);
  box.onchange = () => {
    shown[box.checked ? "add" : "delete"](channel);
    draw();
  };
  return [channel, box];
}));

for (const button of document.querySelectorAll("[data-alarm], [data-moment]")) {
  const event = summary.alarms[button.dataset.alarm] ?? summary.moments[button.dataset.moment];
  const start = event.start ?? event.time, end = event.end ?? event.time;
  const margin = Math.max(TICKS_AROUND_A_MOMENT * period, (end - start) / 5);
  button.onclick = () => goTo(start, end, margin, event.channels.map(name => summary.channels.indexOf(name)));
}

for (const button of document.querySelectorAll("#controls button")) {
  button.onclick = () => {
    const before = view[1] - view[0];
    const width = Math.min(Math.max(before * Number(button.dataset.scale), 4 * period), whole[1] - whole[0]);
    const middle = (view[0] + view[1]) / 2 + before * Number(button.dataset.shift);
    const start = Math.min(Math.max(middle - width / 2, whole[0]), whole[1] - width);
    draw([start, start + width]);
  };
}

draw().then(() => {
  plot.on("plotly_doubleclick", () => draw(whole));
  plot.on("plotly_relayout", change => {
    if (Object.keys(change).some(key => key.startsWith("xaxis"))) draw([...plot.layout.xaxis.range]);
  });
  document.body.dataset.drawn = "true";
});
