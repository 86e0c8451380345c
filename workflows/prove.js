export const meta = {
  name: "prove",
  description: "Provers write reproductions of findings; verifiers judge how those ran",
  phases: [{ title: "Prove", detail: "Read-only agents; the engine runs what they write" }],
};

// `--prove` runs this once for the provers and, after it has run their reproductions, once for the verifiers.
//
// args.role: "prover" or "proof-verifier". args.workingDir: the commit to read.
// args.verifierModel: null leaves the choice to the role.
// args.questions: each has a `prompt`, and a `place` that is empty if the log is public.
// Returns an answer for each question, or null where the agent failed.

if (!args?.questions) throw new Error("This workflow is run by `wf-bot review --prove` and `wf-bot audit --prove`.");

const text = (description) => ({ type: "string", description });
const EDIT = {
  type: "object",
  properties: { path: { type: "string" }, old: text("Text that occurs once in the file"), new: { type: "string" } },
  required: ["path", "old", "new"],
};
const SCHEMAS = {
  prover: {
    type: "object",
    properties: {
      path: text("A new file, named and placed like the project's tests"),
      content: { type: "string" },
      command: text("Runs only that file, from the root. Empty if the defect cannot be shown by running code"),
      fix: { type: "array", items: EDIT, description: "The smallest edits that mend the defect, unless the suggestion does" },
    },
    required: ["path", "content", "command"],
  },
  "proof-verifier": {
    type: "object",
    properties: { reason: text("What you checked, and what it showed"), confirmed: { type: "boolean" } },
    required: ["reason", "confirmed"],
  },
};

phase("Prove");
const settled = await Promise.allSettled(
  args.questions.map(({ prompt, place }) =>
    agent(prompt, {
      agentType: args.role,
      label: place ? `${args.role}:${place}` : args.role,
      workingDir: args.workingDir,
      policy: "read-only",
      disallowedTools: ["run_shell_command"],
      schema: SCHEMAS[args.role],
      ...(args.role === "proof-verifier" && args.verifierModel ? { model: args.verifierModel } : {}),
    })),
);
// All were waited for, so that no answer that was paid for is lost when another call is stopped.
const rejected = settled.find((each) => each.status === "rejected");
if (rejected) throw rejected.reason;
return settled.map((each) => each.value);
