// What a `run_code` script can call.

class ToolCallError extends Error {
  /** @param {string} toolName @param {{message: string, code: string}} fault */
  constructor(toolName, { message, code }) {
    super(message);
    this.name = "ToolCallError";
    this.toolName = toolName;
    this.code = code;
  }
}

/** @param {import("../../../../crates/js/src/host.js").Host} host */
export default (host) => ({
  /** @param {string} body @param {string[]} names */
  async run(body, names) {
    /** @param {string} name */
    const toolOf = (name) => async (args = {}) => {
      // Made now, while the stack still shows the script's line.
      const { stack } = new Error();
      try {
        return await host.call(name, args);
      } catch (error) {
        if (host.isExhaustion(error)) throw error;
        throw Object.assign(new ToolCallError(name, /** @type {any} */ (error)), { stack });
      }
    };
    // Any other name is tried too: it may be a new tool, or a slip that the host can correct.
    const tools = new Proxy(Object.fromEntries(names.map((name) => [name, toolOf(name)])), {
      get: (known, name) =>
        typeof name === "symbol" || name in known || name === "then" || name === "toJSON"
          ? Reflect.get(known, name)
          : toolOf(name),
    });
    /** @param {unknown[]} values */
    const log = (...values) => void host.now("log", host.format(...values));
    const console = { log, info: log, warn: log, error: log, debug: log };
    const script = host.compile("code.ts", ["tools", "console", "ToolCallError"], body);
    return { result: await script(tools, console, ToolCallError) };
  },
});
