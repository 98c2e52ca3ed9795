# A coding agent for runs that nobody watches. Listeners are heard in the order of their rows.
- insert:
    - id: session-persistence-jsonl
    - id: subprocess
    - id: spill-local
    - id: llm-deepseek
    - id: llm-pi-ai
    - id: agent-default-model
    - id: llm-replay
    - id: budget
      config: { maxCost: 10 }
    - id: repeat-tool-reminder
    - id: answer-check
    - id: stream-watch
    - id: token-meter
    - id: compaction-basic
    - id: llm-retry
    - id: set-aside
    - id: system-prompt
    - id: sandbox-policy
    - id: approval
    - id: bash-sandbox
    - id: tool-jobs
    - id: tool-fs
    - id: fs-observation-policy
    - id: tool-fs-search
    - id: tool-todo
    - id: tools
      config:
        declare:
          [bash, edit, glob, grep, job_kill, job_list, job_output, read, read_image, todo_write, write]
