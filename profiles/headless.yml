# A coding agent for runs that nobody watches. Listeners are heard in the order of their rows.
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
    - id: sandbox-policy
    - id: approval
    - id: hazard-guard
    - id: protected-files
    - id: plan-mode
    - id: bash-sandbox
    - id: tool-jobs
    - id: tool-terminal
    - id: tool-fs
    - id: fs-observation-policy
    - id: tool-fs-search
    - id: file-ranking
    - id: tool-todo
    - id: tool-web
    - id: spill-policy
    - id: agent-instructions
    - id: skill
    - id: skill-filesystem
    - id: tool-skill
    - id: skill-selection
    - id: tasks
    - id: freeze-guard
    - id: file-sentinel
    - id: task-guard
    - id: task-drift
    - id: tool-track
    - id: failure-track
    - id: status
    - id: tools
      config:
        declare:
          [bash, edit, exit_plan_mode, glob, grep, job_kill, job_list, job_output, read, read_image, skill,
           structured_output, subagent, todo_write, write]
    - id: subagent
    - id: subagent-track
    - id: worktrees
    - id: tool-subagent
    - id: tool-subagent-fork
    - id: tool-subagent-control
    - id: tool-ralph
    - id: tool-workflow
    - id: code-runtime
    - id: lsp
    - id: syntax-check
    - id: assertion-check
    - id: workflow-test-guard
    - id: doc-lint
    - id: conventions
    - id: test-nudge
    - id: auto-compile
    - id: skill-trigger
    - id: skill-scan
    - id: mcp-scan
    - id: drift-reminder
    - id: instruction-guidance
    - id: approval-assistance
    - id: interjection-routing
    - id: shared-findings
    - id: log-admission
    - id: verify
    # After `verify`, whose receipt it reads.
    - id: completion-review
    - id: review-stop
    - id: goal-supervision
    # After all that can send a turn back, since it judges a round that is over.
    - id: goal
    # `--sandbox e2b` enables it.
    - { id: e2b, disabled: true }
    # Last, so that no other row acts between a call and its snapshots.
    - id: snapshots
