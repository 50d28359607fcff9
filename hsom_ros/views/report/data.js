// What the timeline and the maps share. page.py joins the scripts, with this one first.
"use strict";

const INK = "#1d2433", BLUE = "#1f5fbf", ORANGE = "#f28e2b";
const data = JSON.parse(document.getElementById("data").textContent);
const summary = data.summary;

function unpack(text, Type = Float32Array) {
  const letters = atob(text), bytes = new Uint8Array(letters.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = letters.charCodeAt(i);
  return new Type(bytes.buffer);
}

// Names from the input reach the page only through this, as text nodes, or through `plain`.
function add(parent, tag, properties = {}, ...children) {
  const element = parent.appendChild(Object.assign(document.createElement(tag), properties));
  element.append(...children);
  return element;
}

// Plotly reads tags and $formulas$ in its labels.
const plain = text => text.replace(/[&<>$]/g, c => `&#${c.charCodeAt(0)};`);

const time = unpack(data.time, Float64Array);
const whole = [time[0], time.at(-1) > time[0] ? time.at(-1) : time[0] + 1];
const period = summary.rate ? 1 / summary.rate : (whole[1] - whole[0]) / Math.max(1, summary.ticks - 1);
