// What the run made: the ledger, the changes and the findings.

const OPEN_UP_TO = 10;
const DIFF_LINES = 5000;
const LINE_CLASSES = { "+": ".added", "-": ".removed", "@": ".hunk" };

function ledgerTab(run) {
  const columns = [
    ["Status", (row) => badge(row.status)],
    ["Site", (row) => el("code", row.id), ".site"],
    ["Code", (row) => [el("code.excerpt", row.text), row.reason && el("div.muted.why", row.reason)], ".wide"],
    ["By", (row) => row.by],
  ];
  const textOf = (row) => [row.id, row.text, row.reason];
  return [
    drawWithFilters(run.ledger, "site", ["status", "by"], textOf, (found) => table(found, columns)),
    drawFileReasons("Near misses", run.nearMisses),
    drawFileReasons("Not looked at", run.skipped),
  ];
}

function drawFileReasons(title, files) {
  const columns = [
    ["File", (file) => el("code", file.path), ".site"],
    ["Reason", (file) => file.reason, ".wide"],
  ];
  return files.length && section(title, table(files, columns));
}

function changesTab(run) {
  const columns = [
    ["Branch", (batch) => el("code", batch.branch), ".site"],
    ["Files", (batch) => formatNumber(batch.files), ".right"],
    ["Checks", (batch) => (batch.checks.length ? batch.checks.map(drawCheck) : "No check ran"), ".wide"],
    ["Pull request", (batch) => [batch.outcome, " ", batch.pr ? link(batch.pr) : !batch.outcome && "none"]],
  ];
  const textOf = (each) => [...each.files, each.summary, each.diff, ...each.verdicts.map((one) => one.reason)];
  const changes = drawWithFilters(run.changes, "change", ["state", "by", "branch"], textOf, (found) => list(found, drawChange));
  return [run.batches.length && section("Batches", table(run.batches, columns)), section("Changes", changes)];
}

function drawCheck({ command, passed, detail, uncovered }) {
  const gap = uncovered.length && drawReason(`It does not cover ${uncovered.join(", ")}`);
  return el("div", badge(passed ? "passed" : "failed"), " ", el("code", command), " ", el("span.muted", detail), gap);
}

const link = (url) => (/^https?:\/\//.test(url) ? set(el("a", `#${url.split("/").at(-1)}`), { href: url }) : url);

function drawChange(each, among) {
  const about = joinWithDots(`by ${each.by}`, each.branch ?? "in no batch");
  const summary = [badge(each.state), " ", el("code", each.files.join(", ")), " ", el("span.muted", about)];
  const content = () => [
    each.summary && el("p", each.summary),
    each.verdicts.map(drawVerdict),
    each.left.map((left) => el("p", badge("left"), " ", el("code", left.site), " ", left.reason)),
    each.diff ? drawDiff(each.diff) : el("p.muted", "Nothing was edited."),
  ];
  return drawCollapsible(summary, content, among <= OPEN_UP_TO);
}

function drawVerdict({ approved, reason, model }) {
  const state = !model ? "unreviewed" : approved ? "approved" : "rejected";
  return applyTone(el("p.notice", el("strong", model ? `${model} ${state}: ` : "Unreviewed: "), reason), state);
}

function drawDiff(diff) {
  const lines = diff.replace(/\n$/, "").split("\n");
  let inHunk = false;
  const drawn = lines.slice(0, DIFF_LINES).map((line) => {
    inHunk = line.startsWith("@@") || (inHunk && !line.startsWith("diff "));
    return el(`span${inHunk ? (LINE_CLASSES[line[0]] ?? "") : ".muted"}`, `${line.replace(/\r$/, "")}\n`);
  });
  return el("pre.diff", drawn, lines.slice(DIFF_LINES).join("\n"));
}

function findingsTab(run) {
  const finding = (each, among) => {
    const where = el("code.muted", each.line ? `${each.path}:${each.line}` : each.path);
    const summary = [badge(each.severity), " ", el("strong", each.title), " ", where];
    const content = () => [
      el("p.muted", joinWithDots(each.category, each.status)),
      el("p", each.body),
      each.suggestion && [el("p.muted", "Suggestion"), el("pre.diff", el("span.added", each.suggestion))],
    ];
    return drawCollapsible(summary, content, among <= OPEN_UP_TO);
  };
  const textOf = (each) => [each.path, each.title, each.body];
  const facets = ["severity", "category", "status"];
  return drawWithFilters(run.findings, "finding", facets, textOf, (found) => list(found, finding));
}
