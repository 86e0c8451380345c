// Returns the globals that differ in the Helix dialect. `dispatch` sends an agent() call without starting a phase.
(dispatch, Date) => {
  "use strict";

  function renameTypeOption(options) {
    if (typeof options !== "object" || options === null || !("type" in options)) return options;
    const { type, ...rest } = options;
    return { ...rest, agentType: type ?? rest.agentType };
  }

  async function agent(prompt, options) {
    const { value, failure } = await dispatch(prompt, renameTypeOption(options));
    return failure === null ? value : `[agent failed: ${failure}]`;
  }

  return { agent, Date };
}
