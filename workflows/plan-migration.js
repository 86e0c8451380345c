export const meta = {
  name: "plan-migration",
  description: "A read-only planner works out a migration's search, decisions and groundwork",
  phases: [{ title: "Plan", detail: "The planner writes a plan, and corrects it after seeing what its search finds" }],
};

// `wf-bot migrate` runs this once a round, and tries the plan's search in between.
//
// args.goal, args.guidance, args.guide: what is to be done. args.checks: the commands that must pass.
// args.guideLimit: set if the guide is too long to give to every author. Its lines are then numbered.
// args.workingDir: the base commit. args.files: its kinds of file. args.root: its top-level entries.
// args.sites: the user's own search, if there is one.
// args.attempts: the earlier rounds, each with its `answer` and what the plan then `found`.
// Returns the plan's new or changed fields, or null.

if (!args?.attempts) throw new Error("This workflow is run by `wf-bot migrate`, which tries each plan.");

const text = { type: "string" };
const flag = { type: "boolean" };
const list = (items) => ({ type: "array", items });
const object = (properties, required) => ({ type: "object", properties, required });
const texts = list(text);

const search = { langs: texts, patterns: texts, grep: texts, paths: texts, exclude: texts, clues: text };
const lineRange = { ...list({ type: "integer" }), minItems: 2, maxItems: 2 };
const fields = {
  ...(args.sites ? {} : search),
  summary: text,
  decisions: texts,
  groundwork: text,
  dependencies: list(object({ name: text, version: text, remove: flag, dev: flag, manifest: text }, ["name"])),
  groups: list(texts),
  atomic: flag,
  exceptions: list(object({ gate: text, path: text, reason: text }, ["gate", "path", "reason"])),
  ...(args.guideLimit ? { guide_lines: list(lineRange) } : {}),
};

const prompt = [
  `Goal: ${args.goal}`,
  args.guidance && `Guidance:\n${args.guidance}`,
  args.guide && `The user's guide to this migration:\n<guide>\n${args.guide}\n</guide>`,
  args.guideLimit &&
    "The guide is too long for every author. In guide_lines, give the first and last line of each passage" +
      ` that this repository needs, ${args.guideLimit} characters at most in all.`,
  `Files: ${args.files}\nAt the root: ${args.root.join(" ")}`,
  `Checks: ${args.checks.join("; ") || "none, so no compiler or test will list anything"}`,
  args.sites && `The user has said where the sites are (${args.sites}), so write no search.`,
  ...args.attempts.map((each) => `You gave: ${JSON.stringify(each.answer)}\n<found>\n${each.found}\n</found>`),
  args.attempts.length && "Give only the fields that must change, each in full. If the plan is right, give {}.",
];

phase("Plan");
return await agent(prompt.filter(Boolean).join("\n\n"), {
  agentType: "migration-planner",
  label: args.attempts.length ? `planner:revision ${args.attempts.length}` : "planner:first draft",
  workingDir: args.workingDir,
  schema: object(fields, []),
});
