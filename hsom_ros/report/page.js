"use strict";

const SHOWN_AT_FIRST = 4;
const TICKS_AROUND_A_MOMENT = 150;
const STATE_COLOURS = ["#4e79a7", "#f28e2b", "#59a14f", "#b07aa1", "#76b7b2", "#edc948", "#9c755f", "#ff9da7", "#bab0ac"];
const stateColour = id => STATE_COLOURS[id] ?? `hsl(${Math.round(id * 137.5) % 360}, 45%, ${35 + (id % 3) * 17}%)`;
const INK = "#1d2433", BLUE = "#1f5fbf", ORANGE = "#f28e2b", RED = "rgba(214,39,40,0.22)", GREY = "rgba(120,128,140,0.13)";

const data = JSON.parse(document.getElementById("data").textContent);
const summary = data.summary;
const plot = document.getElementById("plot");
const unpack = (text, Type = Float32Array) => new Type(Uint8Array.from(atob(text), c => c.charCodeAt(0)).buffer);
// Plotly reads tags in its labels. A name from the input must stay text.
const plain = text => text.replace(/[&<>]/g, c => `&#${c.charCodeAt(0)};`);
const time = unpack(data.time, Float64Array);
const period = summary.duration / Math.max(1, summary.ticks - 1) || 1;
const whole = [0, summary.duration || 1];
let shown = new Set(data.ranking.slice(0, SHOWN_AT_FIRST));

const line = (y, color, more) => ({ x: time, y, mode: "lines", line: { color, width: 1 }, hovertemplate: "%{y:.6g}", ...more });

function bands(spans, top, fillcolor, more) {
  return {
    x: spans.flatMap(([start, end]) => [start, start, end, end, start, null]),
    y: spans.flatMap(() => [0, top, top, 0, 0, null]),
    mode: "lines", fill: "toself", fillcolor, line: { width: 0 }, hoverinfo: "skip", ...more,
  };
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
  const alarms = summary.alarms, moments = summary.moments;
  const traces = [
    bands(alarms.map(a => [a.start, a.end]), top, RED, { name: "alarm", line: { width: 1, color: RED } }),
    line(novelty.map(squeeze), INK, { name: "novelty", customdata: novelty, hovertemplate: "%{customdata:.3g}" }),
    {
      x: alarms.map(a => a.start), y: alarms.map(() => 0), name: "alarm", mode: "markers",
      marker: { symbol: "triangle-up", color: "#d62728", size: 9 }, hoverinfo: "text",
      hovertext: alarms.map(a => plain(`${a.cause}: ${a.channels.slice(0, 3).join(", ")}`)),
    },
    {
      x: moments.map(m => m.time), y: moments.map(() => top * 0.93), text: moments.map((_, i) => i + 1),
      mode: "text", textfont: { color: BLUE }, hoverinfo: "skip",
    },
  ];
  if (summary.warm_up_end) traces.unshift(bands([[0, summary.warm_up_end]], top, GREY, { name: "warm-up" }));
  return { title: "Novelty", height: 130, traces, axis: { range: [0, top], tickvals: ticks.map(squeeze), ticktext: ticks.map(String) } };
}

function statePanel() {
  const state = unpack(data.state, Int16Array);
  const spans = new Map(summary.states.map(s => [s.id, []]));
  for (let start = 0, i = 1; i <= state.length; i++) {
    if (state[i] !== state[start]) {
      spans.get(state[start])?.push([time[start], time[Math.min(i, time.length - 1)]]);
      start = i;
    }
  }
  const traces = summary.states.map(({ id, name }) => bands(
    spans.get(id), 1, stateColour(id),
    { name: plain(name ?? `state ${id}`), hoverinfo: "name", hoveron: "fills" },
  ));
  return { title: "State", height: 24, traces, axis: { range: [0, 1], showticklabels: false, showgrid: false } };
}

function signalPanel(channel) {
  const restored = text => Float64Array.from(unpack(text), value => value + data.origins[channel]);
  const signal = restored(data.signals[channel]), unit = summary.units[channel];
  const expected = restored(data.expected[channel]).map((value, i) => (Number.isNaN(signal[i]) ? NaN : value));
  return {
    title: plain(summary.channels[channel] + (unit ? ` (${unit})` : "")), height: 95, fitted: signal,
    traces: [line(expected, ORANGE, { name: "prediction" }), line(signal, BLUE, { name: "signal" })],
  };
}

function rasterPanel(packed, layer) {
  const x = [], y = [];
  let top = 1;
  unpack(packed, Int16Array).forEach((node, i) => {
    if (node >= 0) { x.push(time[i], time[i], null); y.push(node - 0.5, node + 0.5, null); top = Math.max(top, node); }
  });
  return {
    title: `Spikes of layer ${layer + 1} (${summary.layers[layer]}), by node`, height: 95,
    traces: [line(y, INK, { x, line: { color: INK, width: 1.2, simplify: false }, hoverinfo: "skip", hovertemplate: null })],
    axis: { range: [-1, top + 1], showgrid: false },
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

const above = [noveltyPanel(), statePanel()], below = data.winners.map(rasterPanel);
const axisName = i => `yaxis${i ? i + 1 : ""}`;
const timeAxis = {
  anchor: "free", zeroline: false, gridcolor: "#eceef2", exponentformat: "none",
  showspikes: true, spikemode: "across", spikethickness: 1, spikedash: "solid", spikecolor: "#98a2b3",
};
let panels = [];

function draw(range) {
  panels = [...above, ...[...shown].sort((a, b) => a - b).map(signalPanel), ...below];
  const GAP = 24, total = panels.reduce((sum, panel) => sum + panel.height + GAP, 0);
  const layout = {
    height: total + 68, margin: { l: 64, r: 12, t: 24, b: 44, autoexpand: false }, font: { family: "system-ui, sans-serif", size: 12, color: INK },
    hovermode: "x", annotations: [], showlegend: false,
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
    layout.annotations.push({ text: panel.title, xref: "paper", yref: "paper", x: 0, y: top / total, xanchor: "left", yanchor: "bottom", showarrow: false });
    top -= panel.height;
    return panel.traces.map(trace => ({ ...trace, yaxis: axisName(i).replace("axis", "") }));
  });
  traces.push({ x: [], y: [], xaxis: "x2" });
  boxes.forEach((box, channel) => { box.checked = shown.has(channel); });
  return Plotly.react(plot, traces, layout, { responsive: true, displayModeBar: false, doubleClick: false, showTips: false });
}

const key = [["signal", BLUE], ["prediction", ORANGE], ["warm-up", GREY], ["alarm", RED]];
for (const [name, colour] of [...key, ...summary.states.map(s => [s.name ?? `state ${s.id}`, stateColour(s.id)])]) {
  const entry = document.getElementById("key").appendChild(document.createElement("span"));
  entry.append(name);
  entry.style.borderColor = colour;
}

const boxes = summary.channels.map((name, channel) => {
  const box = Object.assign(document.createElement("input"), { type: "checkbox" });
  box.onchange = () => {
    shown[box.checked ? "add" : "delete"](channel);
    draw(plot.layout.xaxis.range);
  };
  document.getElementById("channels").appendChild(document.createElement("label")).append(box, ` ${name}`);
  return box;
});

for (const button of document.querySelectorAll("button[data-start]")) {
  button.onclick = () => {
    const start = Number(button.dataset.start), end = Number(button.dataset.end);
    const margin = Math.max(TICKS_AROUND_A_MOMENT * (summary.rate ? 1 / summary.rate : period), (end - start) / 5);
    const blamed = JSON.parse(button.dataset.channels).map(name => summary.channels.indexOf(name));
    shown = new Set([...new Set([...blamed, ...shown])].slice(0, Math.max(SHOWN_AT_FIRST, shown.size)));
    draw([Math.max(whole[0], start - margin), Math.min(whole[1], end + margin)]);
    plot.scrollIntoView();
  };
}

draw(whole).then(() => {
  plot.on("plotly_doubleclick", () => draw(whole));
  plot.on("plotly_relayout", change => {
    if (Object.keys(change).some(key => key.startsWith("xaxis"))) {
      const fitted = panels.flatMap((panel, i) => (panel.fitted ? [[`${axisName(i)}.range`, fit(panel.fitted, plot.layout.xaxis.range)]] : []));
      if (fitted.length) Plotly.relayout(plot, Object.fromEntries(fitted));
    }
  });
});
