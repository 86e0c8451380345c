export const meta = {
  name: "synthesize",
  description: "Sums up a sweep's verdicts for its pull requests",
  phases: [{ title: "Summarize", detail: "One agent reads the reviewers' reasons" }],
};

// args.goal; args.verdicts: [{files, approved, state, reason}].

const MAX_VERDICTS = 60;
const MAX_REASON_CHARACTERS = 400;

if (!args?.verdicts) throw new Error("This workflow is run by `wf-bot migrate`, which has the verdicts.");
if (args.verdicts.length === 0) return "";

// Rejections come first, and then long reasons, since they tell a reader the most.
const weight = (verdict) => verdict.reason.length + (verdict.approved ? 0 : Number.MAX_SAFE_INTEGER / 2);
const lines = [...args.verdicts]
  .sort((a, b) => weight(b) - weight(a) || (a.files[0] < b.files[0] ? -1 : 1))
  .slice(0, MAX_VERDICTS)
  .map((each) => {
    const word = each.approved ? "approved" : "rejected";
    return `- ${each.files.join(", ")} (${word}; ${each.state}): ${each.reason.slice(0, MAX_REASON_CHARACTERS)}`;
  });

phase("Summarize");
return await agent(`Goal: ${args.goal}\n\n${lines.length} of ${args.verdicts.length} verdicts:\n${lines.join("\n")}`, {
  agentType: "synthesizer",
  label: "summary of the reviews",
  effort: "low",
});
