/** What a prelude's default export is given. Only JSON passes through `call` and `now`. */
export interface Host {
  /** Rejects with an Error that has `code`, `message` and `hint`. */
  call(name: string, ...args: unknown[]): Promise<any>;
  /** Returns or throws at once. */
  now(name: string, ...args: unknown[]): any;
  /** Evaluates an ES module, and resolves to its namespace. */
  load(name: string, source: string): Promise<any>;
  /** An async function whose errors have the body's own line numbers. */
  compile(name: string, parameterNames: string[], body: string): (...args: any[]) => Promise<any>;
  /** The text that console.log would print. */
  format(...values: unknown[]): string;
  /** Whether this is what the engine throws when memory or stack runs out. */
  isExhaustion(error: unknown): boolean;
}
