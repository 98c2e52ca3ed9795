# bash alone and a one-line prompt, for small models and for comparisons.
- insert:
    - id: session-persistence-jsonl
    - id: locale
    - id: subprocess
    - id: secrets
    - id: spill-local
    - id: llm-deepseek
    - id: llm-pi-ai
    - id: agent-default-model
    - id: llm-replay
    - id: budget
      config: { maxCost: 10 }
    - id: llm-pace
    - id: repeat-tool-reminder
    - id: answer-check
    - id: stream-watch
    - id: token-meter
    - id: compaction-basic
    - id: llm-retry
    - id: judge
    - id: set-aside
    - id: system-prompt
      config:
        persona: You are a coding agent. Use bash to do the task, then answer briefly.
    - id: sandbox-policy
    - id: approval
    - id: hazard-guard
    - id: protected-files
    - id: plan-mode
    - id: bash-sandbox
      config: { jobs: false, timeoutMs: 600000 }
    - id: worktrees
    - id: drift-reminder
    - id: instruction-guidance
    - id: approval-assistance
    - id: interjection-routing
    - id: log-admission
    - id: verify
    # After `verify`, whose receipt it reads.
    - id: completion-review
    # `--sandbox e2b` enables it.
    - { id: e2b, disabled: true }
    # Last, so that no other row acts between a call and its snapshots.
    - id: snapshots
