export const meta = {
  name: "sort-feedback",
  description: "Tells which review comments hold for a whole migration",
  phases: [{ title: "Read feedback", detail: "One agent reads the comments" }],
};

// args.comments: [{text, code}]. Returns the positions of the general ones, or null.

if (!args?.comments) throw new Error("This workflow is run by `wf-bot fix`, which has the comments.");

const shown = args.comments.map(
  (each, number) => `<comment number="${number}">\n<code>\n${each.code}\n</code>\n${each.text}\n</comment>`,
);

phase("Read feedback");
const answer = await agent(shown.join("\n"), {
  agentType: "feedback-sorter",
  label: "feedback",
  effort: "low",
  schema: {
    type: "object",
    properties: { general: { type: "array", items: { type: "integer" } } },
    required: ["general"],
    additionalProperties: false,
  },
});
return answer?.general ?? null;
