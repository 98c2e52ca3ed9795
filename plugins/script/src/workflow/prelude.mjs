// What a workflow script can call.

/** @param {import("../../../../crates/js/src/host.js").Host} host */
export default (host) => ({
  /** @param {string} file @param {string} body @param {unknown} args @param {number} maxItems */
  run(file, body, args, maxItems) {
    /** @type {string | undefined} */
    let currentPhase;

    /** @param {boolean} holds @param {string} problem */
    function demand(holds, problem) {
      if (!holds) host.now("abort", problem);
    }

    /** @param {unknown} values */
    const areFunctions = (values) => Array.isArray(values) && values.every((it) => typeof it === "function");

    /** @param {string} caller @param {any[]} items @param {(item: any, index: number) => unknown} work */
    function each(caller, items, work) {
      demand(items.length <= maxItems, `${caller}() got ${items.length} items, and takes at most ${maxItems}`);
      const attempts = items.map(async (item, index) => {
        try {
          return await work(item, index);
        } catch (error) {
          if (host.isExhaustion(error)) throw error;
          host.now("trouble", `${caller}() item ${index} threw ${host.format(error)}`);
          return null;
        }
      });
      return Promise.all(attempts);
    }

    /** @param {unknown[]} values */
    const log = (...values) => void host.now("log", host.format(...values));

    const api = {
      args,
      log,
      console: { log, info: log, warn: log, error: log, debug: log },
      /** @param {unknown} prompt @param {unknown} options */
      agent: (prompt, options) => host.call("agent", prompt, options ?? {}, currentPhase),
      /** @param {unknown} title */
      phase(title) {
        demand(typeof title === "string" && title !== "", "phase() takes a title");
        host.now("phase", (currentPhase = String(title)));
      },
      /** @param {Function[]} thunks */
      parallel(thunks) {
        demand(areFunctions(thunks), "parallel() takes an array of functions, such as () => agent(…)");
        return each("parallel", thunks, (thunk) => thunk());
      },
      /** @param {unknown[]} items @param {Function[]} stages */
      pipeline(items, ...stages) {
        const fits = Array.isArray(items) && stages.length > 0 && areFunctions(stages);
        demand(fits, "pipeline() takes an array, and then one function for each stage");
        return each("pipeline", items, async (item, index) => {
          let value = item;
          for (const stage of stages) value = await stage(value, item, index);
          return value;
        });
      },
    };
    return host.compile(file, Object.keys(api), body)(...Object.values(api));
  },
});
