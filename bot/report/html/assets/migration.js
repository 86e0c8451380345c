// A migration: what needs a person, its branches, its plan and its ledger.

const SITE_COLUMNS = [
  ["Status", (row) => badge(row.status), ".bare"],
  ["Site", (row) => el("code", row.id), ".site.bare"],
  ["Code", (row) => [el("code.excerpt", row.text), drawReasons(row.reasons), drawSiteLinks(row)], ".wide"],
  ["By", (row) => row.by],
];

function summaryTab(run) {
  const withStatus = (status) => run.ledger.filter((row) => row.status === status);
  const exceptions = run.batches.flatMap((batch) => batch.exceptions);
  const packages = run.batches.flatMap((batch) => batch.packages);
  const unreviewed = run.changes.filter((change) => change.branch && change.state === "unreviewed");
  const nearMissColumns = [
    ["Place", (site) => el("code", site.id), ".site.bare"],
    ["Code", (site) => el("code.excerpt", site.text), ".wide"],
  ];
  const needs = [
    countedSection("Failed sites, for a person to do", withStatus("failed"), (rows) => table(rows, SITE_COLUMNS)),
    countedSection("Exceptions to gates, for a person to check", exceptions, (all) => list(all, drawException)),
    countedSection("New packages, for a person to check", packages, (all) => list(all, (each) => notice("waiting", each))),
    unreviewed.length && notice("unreviewed", `No reviewer read ${counted(unreviewed.length, "change")}.`),
    countedSection("Near misses, which have the pattern's names but do not match it", run.nearMisses, (sites) =>
      table(sites, nearMissColumns),
    ),
  ];
  return [
    needs,
    run.batches.length ? section("Branches", drawBatches(run.batches)) : notice("", "This run made no branch."),
    countedSection("Sites not done yet", withStatus("pending"), (rows) => table(rows, SITE_COLUMNS)),
    run.synthesis && section("What the reviewers said, as a model sums it up", el("p", run.synthesis)),
    countedSection("Sites left unchanged", withStatus("left"), (rows) => table(rows, SITE_COLUMNS)),
    drawFileReasons("Files not looked at", run.skipped),
  ];
}

function drawBatches(batches) {
  return table(batches, [
    ["Branch", (batch) => el("code", batch.branch), ".site.bare"],
    ["Files", (batch) => formatNumber(batch.files), ".right"],
    ["Checks", (batch) => (batch.checks.length ? batch.checks.map(drawCheck) : badge("no check ran", "waiting")), ".wide"],
    ["Pull request", (batch) => [batch.outcome, " ", batch.pr ? drawPullLink(batch.pr) : !batch.outcome && "none"]],
  ]);
}

function drawCheck({ command, passed, detail, output, uncovered }) {
  return el(
    "div",
    [badge(passed ? "passed" : "failed"), " ", el("code", command), " ", el("span.muted", detail)],
    output && el("pre.output", output),
    uncovered.length && el("div.error", `It does not cover ${uncovered.join(", ")}`),
  );
}

const drawPullLink = (url) => (/^https?:\/\//.test(url) ? set(el("a", `#${url.split("/").at(-1)}`), { href: url }) : url);

function planTab({ plan, run_id }) {
  const bullets = (title, items) => items.length && section(title, el("ul", items.map((item) => el("li", item))));
  return [
    plan.run && plan.run !== run_id && el("p.muted", `This run follows the plan of run ${plan.run}.`),
    plan.summary && section("Approach", el("p", plan.summary)),
    plan.atomic && notice("", "The work passes only as a whole: one branch or none."),
    plan.search && section("Search", el("code", plan.search)),
    bullets("Decisions", plan.decisions),
    (plan.groundwork || plan.change) &&
      section("Groundwork, done first", el("p", plan.groundwork), plan.change && drawChange(changes.get(plan.change), 1)),
    bullets("Dependencies", plan.dependencies),
    bullets("Files that change together", plan.groups.map((group) => el("code", group.join(", ")))),
    bullets("Exceptions that the planner expected", plan.exceptions.map(describeException)),
  ];
}

function ledgerTab(run) {
  const textOf = (row) => [row.id, row.text, row.reasons, row.agents.map((number) => agents.get(number).label)];
  return drawWithFilters(run.ledger, "site", ["status", "by"], textOf, (found) => table(found, SITE_COLUMNS));
}

const drawReasons = (reasons) =>
  reasons.length > 1 ? el("ol", reasons.map((reason) => el("li", drawReason(reason)))) : reasons.map(drawReason);

const drawSiteLinks = (row) =>
  el("div.links", row.change && drawChangeLink(row.change, "Show the change"), row.agents.map(drawAgentLink));
