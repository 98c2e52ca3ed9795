# On top of `headless`: the model may also call its tools from scripts, and write plugins.
- { id: tools, config: { mode: both } }
- insert: [{ id: tool-cordis }]
