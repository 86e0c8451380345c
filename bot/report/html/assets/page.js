// The page: its heading, its figures, its tabs and its dialog.

const run = { repos: [], ledger: [], changes: [], log: [], ...readEmbeddedJson("run") };
const byNumber = (items) => new Map(items.map((item) => [item.number, item]));
const [agents, changes] = [byNumber(run.agents), byNumber(run.changes)];
const WITHHELD =
  "Transcripts, labels, logs and diffs are left out of this page, since they could reveal security findings.";

function drawFigures() {
  const among = (items, key, words) =>
    words.map((word) => {
      const count = items.filter((item) => item[key] === word).length;
      return count && `${formatNumber(count)} ${word}`;
    });
  const figure = (title, value, ...notes) =>
    el("div.panel", el("small.muted", title), el("strong", value), el("small.muted", joinWithDots(...notes.flat())));
  const { ledger, spent } = run;
  const findings = run.review?.findings.filter((each) => each.open);
  return el(
    "div.figures",
    ledger.length &&
      figure("Sites", formatNumber(ledger.length), among(ledger, "status", ["migrated", "left", "failed", "pending"])),
    findings &&
      figure("Findings", formatNumber(findings.length), among(findings, "severity", ["critical", "high", "medium", "low"])),
    figure(
      "Agents",
      formatNumber(agents.size),
      among(run.agents, "state", ["failed", "replayed"]),
      run.peak && `at most ${formatNumber(run.peak)} at once`,
    ),
    figure("Tokens", formatNumber(spent.tokens), counted(spent.requests, "request"), spent.cached),
    figure("Cost", spent.cost, run.attempt > 1 && `in ${run.attempt} attempts`),
    figure("Time", run.took, run.attempt > 1 && "of the last attempt"),
  );
}

function outputTab() {
  return [
    run.result && section("Result", el("pre.panel", run.result)),
    run.log.length && section("Log", el("pre.panel", run.log.join("\n"))),
  ];
}

const tabs = [
  ["Repositories", run.repos.length, repositoriesTab],
  ["Findings", run.review, findingsTab],
  ["Summary", run.migrates, summaryTab],
  ["Plan", run.plan, planTab],
  ["Ledger", run.ledger.length, ledgerTab],
  ["Changes", run.changes.length, changesTab],
  ["Agents", run.agents.length, agentsTab],
  ["Output", run.result || run.log.length, outputTab],
]
  .filter(([, present]) => present)
  .map(([title, , draw]) => ({ draw, name: title.toLowerCase(), link: set(el("a", title), { href: `#${title.toLowerCase()}` }) }));

const main = el("main");
const dialog = set(el("dialog"), { closedBy: "any", onclose: () => !dialog.open && readAddress().dialog && leaveDialogs() });

function findCurrentTab() {
  const first = run.ledger.some((row) => row.status === "failed") ? "summary" : tabs[0]?.name;
  return tabs.find((tab) => tab.name === readAddress().tab) ?? tabs.find((tab) => tab.name === first);
}

/** A tab's link keeps its filters, and its content is drawn again only for other filters. */
function showTab() {
  const current = findCurrentTab();
  if (!current) return;
  for (const tab of tabs) tab.link.ariaCurrent = tab === current ? "page" : null;
  const address = formatAddress(current.name, readAddress().filters);
  if (!current.content || current.link.hash !== address) current.content = el("div", current.draw(run));
  current.link.hash = address;
  if (!current.content.isConnected) main.replaceChildren(current.content);
}

function showDialog() {
  const { kind, number } = readAddress().dialog ?? {};
  const [items, describe] = kind === "agent" ? [agents, agentDialog] : [changes, changeDialog];
  if (!items.has(number)) return dialog.close();
  const { title, state, content } = describe(items.get(number));
  const close = button(".close", () => dialog.close(), "Close");
  dialog.replaceChildren(el("header", el("h2", title), badge(state), close), el("div", content));
  if (!dialog.open) dialog.showModal();
  dialog.ariaLabel = title;
  close.focus();
}

function showAddress() {
  showTab();
  showDialog();
}

document.body.append(
  el(
    "header",
    el("div.title", el("h1", run.name), badge(run.status)),
    el("p.muted", joinWithDots(`wf-bot run ${run.run_id}`, new Date(run.started).toLocaleString())),
    run.goal && el("p", run.goal),
    run.error && notice(run.status, run.error),
    run.withheld && notice("waiting", WITHHELD),
    drawFigures(),
    el("nav", tabs.map((tab) => tab.link)),
  ),
  main,
  dialog,
);
main.addEventListener("input", () => {
  const current = findCurrentTab();
  current.link.hash = formatAddress(current.name, readAddress().filters);
});
addEventListener("popstate", showAddress);
addEventListener("DOMContentLoaded", showDialog); // Transcripts load after this script has run.
showAddress();
