// Moves the threshold of a report. Each stop of the slider was measured on the rows: nothing is interpolated.
"use strict";

const byId = (id) => document.getElementById(id);
const classes = JSON.parse(byId("data").textContent);
const slider = byId("threshold-slider");
// The lowest threshold is at the left, and the stops come highest first.
const chosen = () => classes[byId("threshold-class").selectedIndex];
const stopAt = (place) => chosen().stops.at(-1 - place);

// As in the tables, a share is never rounded to all or nothing.
function percent(share) {
  if (share > 1e-12 && share < 0.0005) return "<0.1%";
  if (share >= 0.9995 && share < 1 - 1e-12) return ">99.9%";
  return share.toLocaleString("en", { style: "percent", maximumFractionDigits: 1 });
}

const amount = (rows) => Math.abs(rows).toLocaleString("en", { maximumFractionDigits: rows < 100 ? 2 : 0 });

function draw() {
  const { inside, outside } = chosen();
  const [threshold, share, precision, recall, falsePositiveRate] = stopAt(slider.valueAsNumber);
  byId("threshold-value").value = threshold;
  slider.setAttribute("aria-valuetext", threshold);
  byId("threshold-summary").textContent =
    `That flags ${percent(share)} of the rows. It finds ${percent(recall)} of the class (recall), ` +
    `and ${percent(precision)} of the flagged rows are in the class (precision).`;
  byId("found").textContent = amount(inside * recall);
  byId("missed").textContent = amount(inside * (1 - recall));
  byId("false-alarms").textContent = amount(outside * falsePositiveRate);
  byId("cleared").textContent = amount(outside * (1 - falsePositiveRate));
}

function start() {
  const { stops, flagged } = chosen();
  const distances = stops.map((_, place) => Math.abs(stopAt(place)[1] - flagged));
  slider.max = stops.length - 1;
  slider.value = distances.indexOf(Math.min(...distances));
  byId("threshold-now").textContent =
    `As it is saved, the model predicts this class for ${percent(flagged)} of the rows. ` +
    "Moving the threshold here changes neither the model nor the rest of the page.";
  draw();
}

slider.oninput = draw;
byId("threshold-class").onchange = start;
byId("threshold").hidden = false;
start();
