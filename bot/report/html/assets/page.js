// The page: its heading, its figures and its tabs. The address's fragment names the tab.

const run = { ledger: [], skipped: [], nearMisses: [], changes: [], batches: [], log: [], ...readEmbeddedJson("run") };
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
  const { ledger, findings, agents, spent } = run;
  return el(
    "div.figures",
    ledger.length &&
      figure("Sites", formatNumber(ledger.length), among(ledger, "status", ["migrated", "left", "failed", "pending"])),
    findings.length &&
      figure("Findings", formatNumber(findings.length), among(findings, "severity", ["critical", "high", "medium", "low"])),
    figure("Agents", formatNumber(agents.length), among(agents, "state", ["failed", "replayed"]), `${run.peak} wide`),
    figure("Tokens", formatNumber(spent.tokens), counted(spent.requests, "request")),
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
  ["Findings", run.findings.length, findingsTab],
  ["Agents", run.agents.length, agentsTab],
  ["Ledger", run.ledger.length + run.skipped.length + run.nearMisses.length, ledgerTab],
  ["Changes", run.changes.length, changesTab],
  ["Unreviewed", run.unreviewed.length, () => drawFileReasons("Not reviewed", run.unreviewed)],
  ["Output", run.result || run.log.length, outputTab],
]
  .filter(([, present]) => present)
  .map(([title, , draw]) => ({ draw, link: set(el("a", title), { href: `#${title.toLowerCase()}` }) }));

const main = el("main");

function showTab() {
  const current = tabs.find((tab) => tab.link.hash === location.hash) ?? tabs[0];
  for (const tab of tabs) tab.link.ariaCurrent = tab === current ? "page" : null;
  if (current) main.replaceChildren((current.content ??= el("div", current.draw(run))));
}

document.body.append(
  el(
    "header",
    el("div.title", el("h1", run.name), badge(run.status)),
    el("p.muted", joinWithDots(`wf-bot run ${run.run_id}`, new Date(run.started).toLocaleString())),
    run.goal && el("p", run.goal),
    run.error && applyTone(el("p.notice", run.error), run.status),
    run.withheld && applyTone(el("p.notice", WITHHELD), "waiting"),
    drawFigures(),
    el("nav", tabs.map((tab) => tab.link)),
  ),
  main,
);
addEventListener("hashchange", showTab);
showTab();
