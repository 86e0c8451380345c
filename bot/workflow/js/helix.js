// The globals in which the Helix dialect differs. `dispatch` is agent() before any dialect: it opens no phase.
(dispatch, Date) => {
  "use strict";

  function withRole(options) {
    if (typeof options !== "object" || options === null || !("type" in options)) return options;
    const { type, ...rest } = options;
    return { ...rest, agentType: type ?? rest.agentType };
  }

  async function agent(prompt, options) {
    const { value, failure } = await dispatch(prompt, withRole(options));
    return failure === null ? value : `[agent failed: ${failure}]`;
  }

  return { agent, Date };
}
