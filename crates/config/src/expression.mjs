// The scope of a `!!js` value in a patch.

/**
 * @typedef {{ env: Record<string, string>, cwd: string, home: string, platform: string }} Facts
 * @typedef {{ compile(name: string, parameters: string[], body: string): Function }} Host
 */

/**
 * JSON would turn these into null or nothing, and so lift a limit in silence.
 * @param {string} _key
 * @param {unknown} value
 */
function onlyData(_key, value) {
  if (typeof value === "function") throw new TypeError("a function is not a value");
  if (typeof value === "number" && !Number.isFinite(value)) {
    throw new RangeError(`${value} is not a finite number`);
  }
  return value;
}

/** @param {Host} host */
export default (host) => ({
  /**
   * @param {string} source
   * @param {Facts} facts
   */
  async evaluate(source, { env, cwd, home, platform }) {
    let readsEnv = false;
    /** @type {Record<string, string>} */
    const watched = {};
    for (const [name, value] of Object.entries(env)) {
      const get = () => {
        readsEnv = true;
        return value;
      };
      Object.defineProperty(watched, name, { enumerable: true, get });
    }
    const process = { env: watched, cwd: () => cwd, platform };
    /** @param {string[]} parts */
    const dshHomePath = (...parts) => [home, ...parts].join("/");
    try {
      const run = host.compile("!!js", ["process", "dshHomePath"], `return (${source}\n);`);
      const json = JSON.stringify(await run(process, dshHomePath), onlyData) ?? null;
      return { json, readsEnv };
    } catch (error) {
      const kind = error instanceof Error ? error.name : "an exception";
      const withheld = `${kind} (its message is hidden, as it may quote the environment)`;
      return { problem: readsEnv ? withheld : String(error), readsEnv };
    }
  },
});
