// Each layer's map: a cell for each node, with its piece of signal and its share of the spikes.

const MISSING = 255;
const SNIPPET_COLOURS = [BLUE, "#c2570c"];
const drawn = data.snippetChannels.slice(0, SNIPPET_COLOURS.length).map((_, place) => place);
const percent = share => (share >= 0.0095 ? `${Math.round(100 * share)}%` : share ? "<1%" : "0");

function addShape(parent, tag, attributes) {
  const shape = parent.appendChild(document.createElementNS("http://www.w3.org/2000/svg", tag));
  for (const [name, value] of Object.entries(attributes)) shape.setAttribute(name, value);
  return shape;
}

function outline(values) {
  const step = (value, i) => (value === MISSING ? "" : `${i && values[i - 1] !== MISSING ? "L" : "M"}${i} ${MISSING - value}`);
  return Array.from(values, step).join("");
}

function drawMap(grid, layer) {
  const { span, spikes, alarmSpikes, points } = layer;
  const used = unpack(layer.used, Uint8Array), times = unpack(layer.times, Float64Array), snippets = unpack(layer.snippets, Uint8Array);
  const total = spikes.reduce((a, b) => a + b), most = Math.max(...spikes);
  grid.replaceChildren();
  spikes.forEach((count, node) => {
    if (!count) {
      add(grid, "div", used[node] ? { title: `Node ${node} did not fire in this run.` } : { className: "unused" }, used[node] ? node : "");
      return;
    }
    const cell = add(grid, "button", {
      className: alarmSpikes[node] > count / 2 ? "alarming" : "",
      title: `Node ${node}. Spikes: ${count.toLocaleString("en")}, of which in alarms: ${alarmSpikes[node].toLocaleString("en")}.`,
    }, node);
    add(cell, "b", {}, percent(count / total));
    cell.style.background = `rgba(91, 123, 171, ${0.02 + 0.3 * count / most})`;
    const picture = addShape(cell, "svg", { viewBox: `0 -10 ${Math.max(1, points - 1)} ${MISSING + 20}`, preserveAspectRatio: "none" });
    for (const [order, place] of [...drawn.entries()].reverse()) {
      const first = (node * data.snippetChannels.length + place) * points;
      if (place >= 0) addShape(picture, "path", { d: outline(snippets.subarray(first, first + points)), stroke: SNIPPET_COLOURS[order] });
    }
    const length = (span - 1) * period;
    cell.onclick = () => goTo(times[node] - length, times[node], 2 * length, drawn.map(place => data.snippetChannels[place]), true);
  });
}

const drawMaps = () => document.querySelectorAll(".map").forEach((grid, i) => drawMap(grid, data.maps[i]));

drawn.forEach((_, order) => {
  const choice = add(document.getElementById("drawn"), "select", { ariaLabel: `Channel ${order + 1} of the pieces` });
  choice.style.borderLeftColor = SNIPPET_COLOURS[order];
  data.snippetChannels.forEach((channel, place) => add(choice, "option", { value: place }, summary.channels[channel]));
  if (order) add(choice, "option", { value: -1 }, "no second channel");
  choice.value = order;
  choice.onchange = () => {
    drawn[order] = Number(choice.value);
    drawMaps();
  };
});
drawMaps();
