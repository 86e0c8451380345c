// Where a migration of many repositories stands in each.

const PULL_TONES = { merged: "done", open: "running" };

function repositoriesTab() {
  const drawPull = ({ url, state, ci, review }) => {
    const progress = joinWithDots(ci && `CI: ${ci}`, review && `review: ${review}`);
    return el("div", drawPullLink(url), " ", badge(state, PULL_TONES[state]), " ", el("span.muted", progress));
  };
  const countSites = ({ sites }) =>
    Object.entries(sites).map(([status, count]) => count && `${formatNumber(count)} ${status}`);
  const drawWork = (row) => [
    row.pulls.map(drawPull),
    row.branches.map((branch) => el("div", el("code", branch))),
    row.untested && drawReason("Not tested: no test command is set or was found."),
    row.error && drawReason(row.error),
  ];
  const columns = [
    ["Status", (row) => row.status && badge(row.status)],
    ["Repository", (row) => el("code", row.repo), ".site.bare"],
    ["Sites", (row) => joinWithDots(...countSites(row))],
    ["Pull requests", drawWork, ".wide"],
  ];
  const textOf = (row) => [row.repo, row.error];
  return drawWithFilters(run.repos, "row", ["status"], textOf, (found) => table(found, columns));
}
