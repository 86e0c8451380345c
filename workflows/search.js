export const meta = {
  name: "search",
  description: "A read-only scout writes the patterns that find a migration's sites",
  phases: [{ title: "Search", detail: "The scout writes a search, and corrects it after seeing its hits" }],
};

// `wf-bot migrate` runs this once a round when it is given only a goal, and tries the search in between.
//
// args.goal, args.guidance: what is to be done. args.workingDir: the base commit. args.files: its kinds of file.
// args.attempts: the earlier rounds, each with its `search` and what that `found`.
// Returns a search, or null.

if (!args?.attempts) throw new Error("This workflow is run by `wf-bot migrate`, which tries each search.");

const texts = { type: "array", items: { type: "string" } };
const schema = {
  type: "object",
  properties: { langs: texts, patterns: texts, grep: texts, exclude: texts, clues: { type: "string" } },
  required: ["langs", "patterns", "clues"],
};
const prompt = [
  `Goal: ${args.goal}`,
  args.guidance && `Guidance:\n${args.guidance}`,
  `Files: ${args.files}`,
  ...args.attempts.map((each) => `Your search: ${JSON.stringify(each.search)}\n<found>\n${each.found}\n</found>`),
];

phase("Search");
return await agent(prompt.filter(Boolean).join("\n\n"), {
  agentType: "scout",
  label: `scout:round ${args.attempts.length + 1}`,
  workingDir: args.workingDir,
  schema,
});
