//! Scripts: workflows and Code Mode.

mod code;
mod workflows;

/// Limits that a bad script meets quickly.
const TIGHT: &str = "
- { id: tool-workflow, config: { computeMs: 300 } }
- { id: code-runtime, config: { computeMs: 300 } }
";
const SMALL: &str = "
- { id: tool-workflow, config: { memoryMb: 8 } }
- { id: code-runtime, config: { memoryMb: 8 } }
";

/// Each with the config to run it under, dsh's name for its failure, and what is said of it.
const BAD_SCRIPTS: [(&str, &str, &str, &str); 6] = [
    ("Array(2 ** 32 - 1).join('')", TIGHT, "timeout", "computed for more than"),
    ("await null; for (;;);", TIGHT, "timeout", "computed for more than"),
    ("const f = () => f() + 1; f()", SMALL, "exception", "ran out of stack"),
    ("const all = []; for (;;) all.push({ all })", SMALL, "worker-exit", "ran out of memory"),
    ("await new Promise(() => {})", SMALL, "timeout", "nothing can settle"),
    ("const a = {}; a.a = a; return a", SMALL, "invalid-output", "not JSON"),
];
