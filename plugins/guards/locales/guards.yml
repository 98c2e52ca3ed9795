_version: 2
guards.low_money:
  en: "The budget of money is nearly spent."
  zh: "费用预算即将用完。"
guards.low_steps:
  en: "The budget of steps is nearly spent."
  zh: "步数预算即将用完。"
guards.low_time:
  en: "The budget of time is nearly spent."
  zh: "时间预算即将用完。"
guards.no_progress:
  en: "No progress in %{steps} steps."
  zh: "已连续 %{steps} 步没有进展。"
guards.read_only:
  en: "This run is read-only, because its workspace contains %{path}. Start in a project's folder, or grant one with --add-dir."
  zh: "工作区包含 %{path}，因此本次运行为只读。请在项目目录中启动，或用 --add-dir 授权目录。"
guards.retry:
  en: "%{failure}. Retry %{retry} in %{wait}."
  zh: "%{failure}。%{wait} 后进行第 %{retry} 次重试。"
guards.waiting:
  en: "Nothing from the model for %{wait}. Still waiting."
  zh: "模型已有 %{wait} 没有输出，仍在等待。"
