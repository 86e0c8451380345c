// The parts that the page is built from. Strings only ever become text nodes.

const PAGE_ROWS = 100;
const OPEN_UP_TO = 10;
const OPEN_OUTPUT_LINES = 12;
// Bidirectional overrides would show code in another order than it runs in.
const UNSEEN = /[\0-\x08\x0b\x0c\x0e-\x1f\x7f\u202a-\u202e\u2066-\u2069]/g;

const readEmbeddedJson = (name) => JSON.parse(document.getElementById(`data-${name}`)?.textContent ?? "null");
const formatNumber = (value) => value.toLocaleString("en-US");
const counted = (value, noun) => `${formatNumber(value)} ${noun}${value === 1 ? "" : "s"}`;
const joinWithDots = (...parts) => parts.filter(Boolean).join(" · ");

/** `el("td.right", "text", child)`. Empty children are left out, and lists are spread. */
function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  for (const child of children.flat(Infinity)) {
    if (child) element.append(child instanceof Node ? child : String(child).replace(UNSEEN, "\ufffd"));
  }
  return element;
}

const set = Object.assign;
const button = (selector, onclick, ...children) => set(el(`button${selector}`, children), { onclick });
const section = (title, ...children) => el("section", el("h2", title), children);

function applyTone(element, tone) {
  element.dataset.tone = tone;
  return element;
}

const badge = (word, tone = word) => applyTone(el("span.badge", word), tone);
const notice = (tone, ...children) => applyTone(el("p.notice", children), tone);
const drawLinks = (title, links) => links.length && el("div.links", el("span.muted", title), links);
const countedSection = (title, items, draw) => items.length && section(`${title} (${formatNumber(items.length)})`, draw(items));

/** Draws a reason's first line as prose, and its later lines as a command's output. */
function drawReason(reason) {
  const [first, ...later] = reason.trim().split("\n");
  const output = () => el("pre.output", later.join("\n").trim());
  const folded = later.length > OPEN_OUTPUT_LINES && drawCollapsible(counted(later.length, "more line"), output);
  return el("div.reason", first, later.length && (folded || output()));
}

/** `<details>` whose content is built when first opened. */
function drawCollapsible(summary, content, open = false) {
  const details = el("details", el("summary", summary));
  const fill = () => details.open && details.children.length === 1 && details.append(el("div", content()));
  set(details, { open, ontoggle: fill });
  fill();
  return details;
}

/** Draws `items` into `body` a hundred at a time. Returns the button that adds the next. */
function drawInPages(body, items, draw) {
  let shown = 0;
  const next = () => {
    const added = items.slice(shown, (shown += PAGE_ROWS)).map((item) => draw(item, items.length));
    body.append(...added);
    set(more, { hidden: shown >= items.length, textContent: `Show more (${formatNumber(items.length - shown)} left)` });
    return added;
  };
  // The keyboard goes on from the first new item, and not from the button, which is now below them all.
  const more = button(".more", () => set(next()[0], { tabIndex: -1 }).focus());
  next();
  return more;
}

function list(items, draw) {
  const body = el("div.list");
  return el("div", body, drawInPages(body, items, draw));
}

/** A column is `[heading, cell, classes]`. On a narrow screen each cell shows its heading, unless it is `.bare`. */
function table(items, columns) {
  const head = el("tr", columns.map(([heading, , classes = ""]) => el(`th${classes}`, heading)));
  const drawCell = (item, [heading, cell, classes = ""]) => {
    const element = el(`td${classes}`, cell(item));
    element.dataset.heading = heading;
    return element;
  };
  const row = (item) => el("tr", columns.map((column) => drawCell(item, column)));
  const body = el("tbody");
  return el("div", el("div.panel", el("table", el("thead", head), body)), drawInPages(body, items, row));
}

function drawFileReasons(title, files) {
  const columns = [
    ["File", (file) => el("code", file.path), ".site.bare"],
    ["Reason", (file) => file.reason, ".wide"],
  ];
  return countedSection(title, files, () => table(files, columns));
}

/** A search box and a menu for each facet, over whatever `draw` makes of the items that match. */
function drawWithFilters(items, noun, facets, textOf, draw) {
  const texts = items.map((item) => [facets.map((facet) => item[facet]), textOf(item)].flat(Infinity).join("\n").toLowerCase());
  const search = set(el("input"), { type: "search", name: "search", placeholder: "Search", ariaLabel: "Search" });
  const menus = facets.map((facet) => drawFacetMenu(items, facet));
  const [count, results] = [el("output.muted"), el("div")];
  const controls = [search, ...menus];
  for (const control of controls) control.value = readAddress().filters.get(control.name) ?? "";
  const update = () => {
    const words = search.value.toLowerCase().split(/\s+/);
    const chosen = menus.filter((each) => each.value);
    const fits = (item, at) =>
      words.every((word) => texts[at].includes(word)) && chosen.every((each) => item[each.name] === each.value);
    const found = items.filter(fits);
    count.value = `${formatNumber(found.length)} of ${counted(items.length, noun)}`;
    results.replaceChildren(found.length ? draw(found) : el("p.muted", "Nothing matches."));
  };
  const oninput = () => {
    saveFilters(controls.filter((each) => each.value).map((each) => [each.name, each.value]));
    update();
  };
  update();
  return el("div", set(el("div.filters", controls, count), { oninput }), results);
}

function drawFacetMenu(items, facet) {
  const counts = new Map();
  for (const { [facet]: value } of items) if (value) counts.set(value, (counts.get(value) ?? 0) + 1);
  const option = (value, text) => set(el("option", text), { value });
  const options = [...counts].map(([value, count]) => option(value, `${value} (${formatNumber(count)})`));
  const any = option("", `${facet[0].toUpperCase()}${facet.slice(1)}: any`);
  return set(el("select", any, options), { name: facet, ariaLabel: facet, hidden: !counts.size });
}
