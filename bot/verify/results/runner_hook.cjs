// Loaded into each Node process of a check. It makes Jest, Vitest and Mocha run every test and write
// their results, in Jest's JSON format, to the folder that WF_BOT_REPORTS names.
"use strict";
const fs = require("fs");
const path = require("path");

const HOOKS = [
  [/\/(jest|jest-cli)\/bin\/jest(\.js)?$/, hookJest],
  [/\/vitest\/vitest\.mjs$/, hookVitest],
  [/\/mocha\/(bin\/_?mocha(\.js)?|lib\/cli(\/cli\.js|\/index\.js)?)$/, hookMocha],
];

function hasOption(pattern) {
  return process.argv.slice(2).some((argument) => pattern.test(argument));
}

function addOptions(...options) {
  const end = process.argv.indexOf("--");
  process.argv.splice(end < 0 ? process.argv.length : end, 0, ...options);
}

function turnOffBail() {
  process.argv = process.argv.filter(
    (argument, n, all) =>
      !/^(--bail(=.*)?|-b)$/.test(argument) && !(/^(--bail|-b)$/.test(all[n - 1]) && /^\d+$/.test(argument)),
  );
  addOptions("--bail=0");
}

function hookJest(program, report) {
  turnOffBail();
  if (!hasOption(/^--(json|outputFile)/)) addOptions("--json", `--outputFile=${report}`);
}

function hookVitest(program, report) {
  turnOffBail();
  // Naming a reporter replaces those of the configuration, and one of those may write the user's report.
  if (process.env.WF_BOT_OWN_REPORT || hasOption(/^--(outputFile(=|$|\.json)|reporter=json)/)) return;
  if (!hasOption(/^--reporter/)) addOptions("--reporter=default");
  addOptions("--reporter=json", `--outputFile.json=${report}`);
}

// Mocha takes one reporter, which stays the user's. This listens to the same events.
function hookMocha(program, report) {
  const { Runner } = require(program.slice(0, program.lastIndexOf("/mocha/") + "/mocha".length));
  const statuses = { pass: "passed", fail: "failed", pending: "skipped" };
  const emit = Runner.prototype.emit;
  const testResults = [];
  Runner.prototype.emit = function (event, subject, error) {
    if (event === "suite" && typeof subject.bail === "function") subject.bail(false);
    if (statuses[event]) {
      const failureMessages = error ? [String(error.stack || error)] : [];
      const result = { fullName: subject.fullTitle(), status: statuses[event], failureMessages };
      testResults.push({ name: subject.file || "", assertionResults: [result] });
    }
    if (event === "end") fs.writeFileSync(report, JSON.stringify({ testResults }));
    return emit.apply(this, arguments);
  };
}

function findProgram() {
  try {
    return require.resolve(process.argv[1]);
  } catch (error) {
    return ""; // Node was given no file, as with `node -e`.
  }
}

const program = findProgram();
const found = HOOKS.find(([pattern]) => pattern.test(program));
const folder = process.env.WF_BOT_REPORTS;
if (found && folder && require("worker_threads").isMainThread) {
  // Mocha's launcher may start the real runner as a child. Otherwise a runner that a test starts is not ours.
  const ignoreChildren = () => delete process.env.WF_BOT_REPORTS;
  if (found[1] === hookMocha) setImmediate(ignoreChildren);
  else ignoreChildren();
  found[1](program, path.join(fs.mkdtempSync(path.join(folder, "node-")), "report.json"));
}
