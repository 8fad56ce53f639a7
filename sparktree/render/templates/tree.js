// The tree is a flat list in reading order, and only the rows near the view are drawn, so neither depth nor
// size slows it down. Text is only ever set as text.
"use strict";

const byId = (id) => document.getElementById(id);
const { nodes, conditions } = JSON.parse(byId("data").textContent);
const rowHeight = () => parseFloat(getComputedStyle(document.body).getPropertyValue("--row"));
const ROWS_AROUND_VIEW = 100;
// A tree of up to 50 leaves starts wholly open. A larger one starts with its busiest splits.
const FIRST_ROWS = nodes.length < 100 ? nodes.length : 21;
const RULES_AT_ONCE = 15;
const RULES_IN_PRINT = 200;
// Down to this depth every level has a guide line. Below it, each node says how deep it is.
const SHALLOW = 10;

for (const node of nodes) {
  node.parent = nodes[node.parent];
  node.children = [];
  node.parent?.children.push(node);
}
const leaves = nodes.filter((node) => node.isLeaf);
let visible = [];
let drawnAt = 0;
let selected = nodes[0];
let query = "";
let matches = [];
let isPartial = false;
let ruleOrder = { key: "rows", sign: -1 };
let rulesShown = RULES_AT_ONCE;
let isPrinting = false;

function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

function dot(colour) {
  const element = make("i", "dot");
  element.style.background = colour;
  return element;
}

const spelled = (count) => count.toLocaleString("en");
const NO_SQL = "An indexer numbered a feature on this path. For a filter, make the page with to_html(indexed=…).";
const pathOf = (node, part) => node.path.map((at) => conditions[at][part]);

// The tree

function makeRow(node) {
  const rails = make("span", "rails");
  const isShut = node.children.length && !node.children.some((child) => child.isVisible);
  const ending = isShut ? `… ${spelled(node.leaves)} leaves` : node.ending;
  const note = [node.depth > SHALLOW && `depth ${node.depth}`, ending].filter(Boolean).join(" · ");
  const bar = make("span", "bar");
  for (const [colour, share] of node.bar) {
    Object.assign(bar.appendChild(make("i")).style, { background: colour, width: `${100 * share}%` });
  }
  const title = make("span", "title", node.title);
  const row = make(
    "div",
    node.isMatch ? "node match" : "node",
    make("span", "condition", rails, make("span", "twisty"), title, make("small", "", note)),
    make("span", "prediction", dot(node.colour), node.prediction),
    make("span", "figure", node.estimate[1]),
    make("span", "figure", node.observed[1]),
    bar,
    make("span", "figure", node.rows[1]),
  );
  row.style.setProperty("--depth", node.depth);
  Object.assign(row, { id: `node-${node.id}`, role: "treeitem", title: `${node.title} → ${node.prediction}` });
  Object.assign(row, { ariaLevel: node.depth + 1, ariaSelected: node === selected });
  if (node.children.length) row.ariaExpanded = isExpanded(node);
  row.onclick = (event) => {
    // One click on the triangle opens or shuts a node, as does a double click anywhere else on its row.
    const isOnTwisty = event.target.matches(".twisty");
    if (event.detail > 1 && node !== selected) return;
    if (event.detail === (isOnTwisty ? 1 : 2)) setOpen(node, !isExpanded(node));
    select(node);
    if (node.isLeaf) showFilter();
  };
  return row;
}

function drawTree() {
  for (const node of nodes) {
    node.isVisible = !node.parent || (node.parent.isVisible && (node.parent.isOpen || node.leadsToMatch));
  }
  visible = nodes.filter((node) => node.isVisible);
  const deepest = visible.reduce((most, node) => Math.max(most, node.depth), 1);
  byId("rows").style.setProperty("--deepest", deepest);
  byId("rows").classList.toggle("shallow", deepest <= SHALLOW);
  byId("rows").style.height = `${visible.length * rowHeight()}px`;
  drawRows();
}

function drawRows() {
  const { scrollTop, clientHeight } = byId("tree");
  drawnAt = scrollTop;
  const first = Math.max(0, Math.floor(scrollTop / rowHeight()) - ROWS_AROUND_VIEW);
  const last = Math.ceil((scrollTop + clientHeight) / rowHeight()) + ROWS_AROUND_VIEW;
  byId("rows").style.paddingTop = `${first * rowHeight()}px`;
  byId("rows").replaceChildren(...(isPrinting ? visible : visible.slice(first, last)).map(makeRow));
}

function onScroll() {
  if (Math.abs(byId("tree").scrollTop - drawnAt) > (ROWS_AROUND_VIEW / 2) * rowHeight()) drawRows();
}

const isExpanded = (node) => node.children.length > 0 && node.children.every((child) => child.isVisible);

function setOpen(node, isOpen) {
  if (!isOpen) for (const child of node.children) child.leadsToMatch = false;
  return Object.assign(node, { isOpen });
}

function openAll(isOpen) {
  for (const node of nodes) Object.assign(node, { isOpen, leadsToMatch: false });
}

function openLargest() {
  let room = FIRST_ROWS - 1;
  openAll(false);
  for (const node of [...nodes].sort((one, other) => other.rows[0] - one.rows[0])) {
    node.isOpen = !node.parent || (node.parent.isOpen && node.children.length <= room);
    if (node.isOpen) room -= node.children.length;
  }
}

function openAbove(node) {
  for (let below = node; below.parent; below = below.parent) below.parent.isOpen ||= !below.leadsToMatch;
}

function select(node) {
  const tree = byId("tree");
  selected = node;
  openAbove(node);
  drawTree();
  const top = visible.indexOf(node) * rowHeight();
  tree.scrollTop = Math.min(top, Math.max(tree.scrollTop, top + rowHeight() - tree.clientHeight));
  onScroll();
  tree.setAttribute("aria-activedescendant", `node-${node.id}`);
  drawDetail();
  drawFound();
  // The address keeps the selection through a reload. A page inside a notebook has no address of its own.
  if (location.protocol !== "about:") history.replaceState(null, "", `#node=${node.id}`);
}

// Where the filter lies below the tree, and not beside it, it is brought into view.
function showFilter() {
  const isBelow = byId("detail").offsetTop > byId("tree").offsetTop;
  if (isBelow && selected.parent) byId("sql").scrollIntoView({ block: "nearest" });
}

function drawDetail() {
  const node = selected;
  const line = (name, ...figures) => make("tr", "", make("td", "", ...name), ...figures.map((each) => make("td", "figure", each)));
  byId("detail-title").textContent = `${node.isLeaf ? "Leaf" : "Node"} ${node.id} → ${node.prediction}`;
  byId("filter").hidden = !node.parent;
  const terms = pathOf(node, "sql");
  const lacksSql = terms.includes(null);
  byId("sql").textContent = lacksSql ? NO_SQL : terms.join(" AND ");
  byId("copy").hidden = lacksSql;
  byId("copy").textContent = "Copy";
  byId("path").replaceChildren(...pathOf(node, "text").map((text) => make("li", "", text)));
  byId("figures").replaceChildren(
    line(["The model's estimate"], "", node.estimate[1]),
    line([byId("observed-name").textContent], "", node.observed[1]),
    line(["Lift over all rows"], "", node.lift[1]),
    line(["Training rows"], node.rows[1], node.rows[2]),
    ...node.classes.map(([colour, name, rows, share]) => line([dot(colour), name], rows, share)),
  );
}

async function copyFilter() {
  let isCopied = true;
  try {
    await navigator.clipboard.writeText(byId("sql").textContent);
  } catch {
    // A page that is served over plain HTTP, or inside a frame, may not use the clipboard directly.
    getSelection().selectAllChildren(byId("sql"));
    isCopied = document.execCommand("copy");
  }
  byId("copy").textContent = isCopied ? "Copied" : "Selected: press Ctrl+C";
}

function onKey(event) {
  const node = selected;
  const place = visible.indexOf(node);
  const moves = {
    ArrowDown: () => visible[place + 1],
    ArrowUp: () => visible[place - 1],
    ArrowRight: () => (isExpanded(node) ? node.children[0] : setOpen(node, true)),
    ArrowLeft: () => (isExpanded(node) ? setOpen(node, false) : node.parent),
    Home: () => visible[0],
    End: () => visible.at(-1),
    Enter: () => setOpen(node, !isExpanded(node)),
    " ": () => setOpen(node, !isExpanded(node)),
  };
  if (!moves[event.key] || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  select(moves[event.key]() ?? node);
}

// Search

// Case does not matter, and neither do the commas that group the digits of a number.
const simplified = (text) => text.toLowerCase().replace(/(?<=\d),(?=\d{3})/g, "");

function textsOf(node) {
  const outcome = node.ending ? [node.prediction, node.ending] : [];
  const figures = [node.rows[1], node.estimate[1], node.observed[1]];
  return (node.texts ??= [node.title, ...node.values, ...outcome, ...figures].map(simplified));
}

// Whole values come first, and then whole words. Parts of words count only if there is nothing better.
function findMatches() {
  const escaped = query.replace(/[.*+?^${}()|[\]\\]/g, "\\$&");
  const asWord = new RegExp(`(?<![\\p{L}\\p{N}]|\\d\\.)${escaped}(?![\\p{L}\\p{N}]|\\.\\d)`, "u");
  const having = (holds) => (query ? nodes.filter((node) => textsOf(node).some(holds)) : []);
  const whole = new Set([...having((text) => text === query), ...having((text) => asWord.test(text))]);
  isPartial = !whole.size;
  matches = isPartial ? having((text) => text.includes(query)) : [...whole];
}

function search() {
  query = simplified(byId("search").value.trim());
  findMatches();
  const found = new Set(matches);
  for (const node of nodes) {
    node.isMatch = found.has(node);
    node.isUnderMatch = node.isMatch || node.parent?.isUnderMatch;
  }
  if (matches.length) {
    openAll(false);
    for (const node of [...nodes].reverse()) {
      node.leadsToMatch = node.isMatch || node.children.some((child) => child.leadsToMatch);
    }
  } else {
    openLargest();
    openAbove(selected);
  }
  rulesShown = RULES_AT_ONCE;
  byId("tree").scrollTop = 0;
  drawTree();
  drawRules();
  drawFound();
}

function drawFound() {
  const place = matches.indexOf(selected);
  const kind = (isPartial && matches.length ? "partial " : "") + (matches.length === 1 ? "match" : "matches");
  byId("matches").hidden = !query;
  byId("found").value = `${place < 0 ? "" : `${spelled(place + 1)} of `}${spelled(matches.length)} ${kind}`;
}

function goToMatch(step) {
  const place = matches.indexOf(selected);
  if (matches.length) select(matches.at(place < 0 ? Math.min(step, 0) : (place + step) % matches.length));
}

// Rules

function makeRule(node) {
  const terms = pathOf(node, "text").flatMap((text) => [make("span", "and", " and "), make("span", "term", text)]);
  // The button lets the Tab key reach the rule. Its click passes up to the row.
  const button = Object.assign(make("button", "", node.id), { ariaLabel: `Show leaf ${node.id}` });
  const row = make(
    "tr",
    "",
    make("td", "", button),
    make("td", "", ...(node.parent ? terms.slice(1) : [node.title])),
    make("td", "prediction", dot(node.colour), node.prediction),
    ...["rows", "estimate", "observed", "lift"].map((key) => make("td", "figure", node[key][1])),
  );
  row.onclick = () => {
    byId("tree-card").scrollIntoView();
    select(node);
    byId("tree").focus({ preventScroll: true });
    showFilter();
  };
  return row;
}

function drawRules() {
  const { key, sign } = ruleOrder;
  const matching = leaves.filter((node) => !query || node.isUnderMatch);
  matching.sort((one, other) => sign * (one[key][0] - other[key][0]) || one.id - other.id);
  // Paper has no button for more. It gets a long list, and the rule of every leaf that is open in the tree.
  const isPrinted = (node, place) => isPrinting && (node.isVisible || place < RULES_IN_PRINT);
  const shown = matching.filter((node, place) => place < rulesShown || isPrinted(node, place));
  const part = shown.length < matching.length ? `${spelled(shown.length)} of ` : "";
  byId("rules").replaceChildren(...shown.map(makeRule));
  byId("rule-count").textContent = part + spelled(matching.length) + (query ? " that match the search" : "");
  byId("more").hidden = matching.length <= rulesShown;
  for (const button of document.querySelectorAll("[data-sort]")) {
    button.parentElement.ariaSort = button.dataset.sort !== key ? null : sign < 0 ? "descending" : "ascending";
  }
}

function setPrinting(value) {
  isPrinting = value;
  drawTree();
  drawRules();
}

function selectFromAddress() {
  const node = nodes.find((each) => location.hash === `#node=${each.id}`);
  if (node) select(node);
}

for (const button of document.querySelectorAll("[data-sort]")) {
  const key = button.dataset.sort;
  button.onclick = () => {
    ruleOrder = { key, sign: ruleOrder.key === key ? -ruleOrder.sign : -1 };
    drawRules();
  };
}
// Following these links would replace the selection in the address.
for (const link of document.querySelectorAll("nav a")) {
  link.onclick = (event) => {
    event.preventDefault();
    byId(link.hash.slice(1)).scrollIntoView();
  };
}
byId("expand").onclick = () => {
  openAll(true);
  drawTree();
};
byId("collapse").onclick = () => {
  openAll(false);
  select(nodes[0]);
};
byId("more").onclick = () => {
  rulesShown *= 2;
  drawRules();
};
byId("search").oninput = search;
byId("search").onkeydown = (event) => {
  if (event.key === "Enter") goToMatch(event.shiftKey ? -1 : 1);
};
byId("next").onclick = () => goToMatch(1);
byId("previous").onclick = () => goToMatch(-1);
byId("copy").onclick = copyFilter;
byId("tree").onkeydown = onKey;
byId("tree").onscroll = onScroll;
window.onresize = drawTree;
window.onhashchange = selectFromAddress;
window.onbeforeprint = () => setPrinting(true);
window.onafterprint = () => setPrinting(false);
search();
drawDetail();
selectFromAddress();
