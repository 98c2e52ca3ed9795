# `--sandbox e2b`, on top of any profile: tools and checks run in an E2B sandbox.
- { id: subprocess, config: { hostOnly: true } }
- { id: e2b, disabled: false }
