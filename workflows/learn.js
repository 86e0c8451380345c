export const meta = {
  name: "learn",
  description: "A read-only agent proposes rules that make the edits approved in a migration's pilot",
  phases: [{ title: "Learn", detail: "The learner proposes rules, and corrects them after each trial" }],
};

// `wf-bot migrate` runs this once a round, and tries the rules in between.
//
// args.goal, args.guidance: what is to be done. args.workingDir: the base commit.
// args.evidence: the approved edits and the sites left. args.shapes: the sites still to do.
// args.attempts: the earlier rounds, each with its `rules` and their `faults`.
// Returns {rules}, or null.

if (!args?.attempts) throw new Error("This workflow is run by `wf-bot migrate`, which tries the rules.");

const text = { type: "string" };
const texts = { type: "array", items: text };
const rule = {
  type: "object",
  properties: {
    pattern: text,
    rewrite: text,
    where: { type: "object", additionalProperties: text },
    requires: texts,
    imports: texts,
    regex: { type: "boolean" },
  },
  required: ["pattern", "rewrite"],
};
const schema = { type: "object", properties: { rules: { type: "array", items: rule, maxItems: 20 } }, required: ["rules"] };
const prompt = [
  `Goal: ${args.goal}`,
  args.guidance && `Guidance:\n${args.guidance}`,
  `Approved:\n${args.evidence}`,
  args.shapes && `Still to do, by shape:\n${args.shapes}`,
  ...args.attempts.map((each) => `You proposed: ${JSON.stringify(each.rules)}\n<faults>\n${each.faults}\n</faults>`),
  args.attempts.length && "Give the whole list again, mended. Give it unchanged if no rule can do better.",
];

phase("Learn");
return await agent(prompt.filter(Boolean).join("\n\n"), {
  agentType: "learner",
  label: args.attempts.length ? `learner:revised rules ${args.attempts.length}` : "learner:rewrite rules",
  workingDir: args.workingDir,
  schema,
});
